// A stream whose tool calls can be taken back, on any of the APIs. Thinking and text pass as they come, and all from
// the first tool call on is held. That is then either released, or dropped for another reply that goes on in its place.
#pragma once

#include "api/reply_content.h"
#include "json/splice.h"

namespace reckon::api {

class ReplaceableStream {
 public:
  // With `keeps_id`, the client sees only the first reply's id.
  ReplaceableStream(Api api, bool keeps_id) : api_(api), keeps_id_(keeps_id) {}

  // Takes whole events, and gives those that may go to the client now.
  std::string pass(std::string_view events);
  [[nodiscard]] const ReplyContent& content() const { return content_; }  // Only its tool calls are kept.
  [[nodiscard]] size_t held_bytes() const { return held_bytes_ + earlier_items_.size() + items_.size(); }

  std::string release();
  void begin_next_reply();

 private:
  std::string send(const std::string& event);
  bool join(json::Value event, json::Splice& edits) const;  // False if the event is to be dropped.

  Api api_;
  bool keeps_id_;
  ReplyContent content_;
  std::vector<std::string> held_;
  size_t held_bytes_ = 0;
  bool has_output_ = false;  // Of this reply. Until then its opening events are held too.
  bool has_call_ = false;

  // What the client has been sent.
  size_t events_ = 0;
  bool goes_on_ = false;  // Some of it is of an earlier reply.
  std::string id_;
  int64_t blocks_ = 0;
  int64_t earlier_blocks_ = 0;
  std::string items_;  // A Responses stream repeats its finished items at its end. Each has a comma after it.
  std::string earlier_items_;
};

}  // namespace reckon::api
