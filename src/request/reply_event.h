// A reply, as flows and the client's side see it: a head, and then events until one is the last.
#pragma once

#include "api/reply_content.h"
#include "net/message.h"
#include "net/task.h"

namespace reckon::request {

struct ReplyHead {
  enum class Body : uint8_t {
    kWhole,   // It has all come, and is the first and only event.
    kStream,  // Server-sent events.
    kPieces,  // It is too large to hold, or has yet to be read.
  };

  int status = 0;
  net::HeaderBlock headers;
  Body body = Body::kWhole;
  std::optional<size_t> length{};
};

struct ReplyEvent {
  std::string bytes;  // As the replica sent them. Of a stream, whole server-sent events only.
  bool is_last = false;
  bool ends_answer = false;        // The stream's closing event has come, which can be before its last byte.
  std::optional<Error> failure{};  // Why the reply broke off after these bytes. It is then the last.
  size_t events_so_far = 0;        // Server-sent ones, with those in `bytes`.
  api::Api api = api::Api::kOther;
  bool is_stream = false;

  // Adds what the bytes mean. It parses them again, which relaying alone never needs.
  void read_into(api::ReplyContent& content) const { api::read_content(api, bytes, is_stream, content); }
};

// Where an open call's events come from. Destroying it ends the call.
class ReplySource {
 public:
  virtual ~ReplySource() = default;
  virtual net::Task<ReplyEvent> next() = 0;
};

}  // namespace reckon::request
