// Whether two replies to one request give the same answer, as far as that can be told without a model.
#pragma once

#include "api/reply_content.h"

namespace reckon::reasoning {

enum class Agreement : uint8_t { kSame, kDifferent, kNeedsJudge };

// Tool calls, JSON, options and numbers are compared by their values. Other text needs a judge, unless it is equal.
Agreement compare_answers(const api::ReplyContent& a, const api::ReplyContent& b);

// Not if it is empty, or was cut off before it stated one.
bool has_answer(const api::ReplyContent& reply);

// A reply's text without the thinking, which servers that have no reasoning parser leave in it.
std::string_view without_thinking(std::string_view text);

// The part of a text that is its final answer, if that is an option's letter or a number. Otherwise "".
std::string_view short_answer_in(std::string_view text);

}  // namespace reckon::reasoning
