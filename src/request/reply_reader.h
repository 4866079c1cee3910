// Gathers what a reply says from its events, for a flow that must judge or compare it.
#pragma once

#include "reasoning/repetition.h"
#include "request/reply_event.h"

namespace reckon::request {

class ReplyReader {
 public:
  void add(const ReplyEvent& event);

  // Without its thinking. Null unless the reply came to its end, with no error, and was small enough to keep.
  [[nodiscard]] const api::ReplyContent* content() const { return has_ended_ && !is_spoilt_ ? &content_ : nullptr; }
  // Its thinking repeats itself, and no answer has begun.
  [[nodiscard]] bool is_runaway() const { return !has_begun_answer() && thinking_.is_repeating(); }
  [[nodiscard]] bool was_cut_off() const { return content_.was_cut_off; }
  [[nodiscard]] bool has_begun_answer() const { return has_begun_answer_; }

 private:
  api::ReplyContent content_;
  reasoning::RepetitionDetector thinking_;
  bool has_begun_answer_ = false;
  bool has_ended_ = false;
  bool is_spoilt_ = false;
};

}  // namespace reckon::request
