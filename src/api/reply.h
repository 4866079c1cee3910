// Reads replies as they pass, on any of the APIs.
#pragma once

#include "api/format.h"
#include "api/sse.h"
#include "api/stream_error.h"
#include "decision/decision.h"
#include "json/document.h"

namespace reckon::api {

// For a reply that is not a stream. Of a large one, only the two ends are looked at.
ReplyFacts read_reply(Api api, std::string_view body);

// Keeps the two ends of a reply that is too large to hold, which is where its id and its usage are.
class ReplyEnds {
 public:
  void add(std::string_view bytes);
  [[nodiscard]] ReplyFacts read(Api api) const;

 private:
  std::string start_;
  std::string end_;
};

// Passes on whole events only, so that an error event can follow wherever the stream breaks.
class StreamReader {
 public:
  // `hide_usage` drops the usage chunk, which Reckon asked for and the client did not.
  StreamReader(Api api, bool hide_usage) : format_(format_of(api)), hide_usage_(hide_usage) {}

  // Appends to `out` what the client is to get.
  void pass(std::string_view bytes, std::string& out);

  // The replica sends no more; `orderly` if its HTTP message ended properly. True if the answer is complete.
  bool finish(bool orderly, std::string& out);

  [[nodiscard]] const ReplyFacts& facts() const { return progress_.facts; }
  [[nodiscard]] size_t events() const { return events_; }
  [[nodiscard]] size_t held_bytes() const { return framer_.unfinished().size(); }
  [[nodiscard]] bool has_ended() const { return progress_.has_ended; }
  [[nodiscard]] bool reported_error() const { return error_.has_value(); }
  [[nodiscard]] const std::optional<StreamError>& error() const { return error_; }
  [[nodiscard]] bool has_output() const { return has_output_; }  // Anything before an error but announcements.

 private:
  bool read_event(std::string_view event);

  const Format& format_;
  bool hide_usage_;
  EventFramer framer_;
  StreamProgress progress_;
  size_t events_ = 0;
  bool showed_last_ = true;
  bool has_output_ = false;
  std::optional<StreamError> error_;
};

}  // namespace reckon::api
