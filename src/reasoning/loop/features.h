// What the loop knows of a prompt and of a draft. It holds no text, and its hashes of words are keyed.
#pragma once

#include <optional>
#include <vector>

#include "api/reply_content.h"
#include "classify/classifier.h"

namespace reckon::reasoning {

struct PromptFeatures {
  std::vector<uint32_t> words;  // Each once.
  float score = 0;              // The shipped predictor's.
  float tokens = 0;             // Of the whole prompt.
  bool is_everyday = false;
  bool has_tools = false;

  // `key` is the tenant's secret, so that nobody can test what is stored for a word.
  static PromptFeatures of(std::string_view question, const classify::Reading& reading, size_t tokens, bool has_tools,
                           uint64_t key);
};

struct DraftFeatures {
  std::optional<float> doubt;     // The log10 of the probability that the draft gave to other answers.
  bool has_short_answer = false;  // The doubt is that of one option or number, and not the mean over a text.
  float hedges = 0;
  float bytes = 0;

  static DraftFeatures of(const api::ReplyContent& draft);
};

}  // namespace reckon::reasoning
