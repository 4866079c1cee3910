// A span for each request, as OpenTelemetry's JSON has it, kept until it is exported. It holds none of the client's
// text.
#pragma once

#include <mutex>

#include "decision/decision.h"

namespace reckon::telemetry {

// Goes on with a valid `traceparent`, and its choice of sampling; otherwise begins a trace.
Trace begin_span(std::string_view traceparent, double sample, uint64_t random);
std::string traceparent_of(const Trace& trace);

// Safe to use from many threads.
class Spans {
 public:
  static constexpr size_t kMostWaiting = 8192;

  bool add(const Decision& decision);  // False if there is no room.
  std::vector<std::string> take();

 private:
  std::mutex mutex_;
  std::vector<std::string> waiting_;
};

}  // namespace reckon::telemetry
