// Posts the spans to a collector, as OTLP over HTTP. Those that it does not take are counted and dropped. On one loop.
#pragma once

#include "net/fetch.h"
#include "telemetry/metrics.h"
#include "telemetry/tracing.h"

namespace reckon::telemetry {

class SpanExporter {
 public:
  SpanExporter(net::Loop& loop, Spans& spans, Metrics& metrics, std::function<std::optional<Url>()> collector)
      : pool_(loop), spans_(spans), metrics_(metrics), collector_(std::move(collector)) {}

  void tick();   // Sends what is waiting, if it is time.
  void flush();  // Sends it now, unless a batch is on its way.
  [[nodiscard]] bool is_idle() const { return !is_sending_; }

 private:
  net::Task<> send(std::vector<std::string> spans);

  net::ConnectionPool pool_;
  Spans& spans_;
  Metrics& metrics_;
  std::function<std::optional<Url>()> collector_;
  net::TlsContext tls_;
  Instant next_;
  bool is_sending_ = false;
  bool is_failing_ = false;
};

}  // namespace reckon::telemetry
