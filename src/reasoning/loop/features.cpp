#include "reasoning/loop/features.h"

#include <re2/re2.h>

#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "reasoning/answers.h"

namespace reckon::reasoning {
namespace {

// From each end of the question, which is where its instructions are.
constexpr size_t kWordsAtEachEnd = 48;
// Two characters of a script that has no spaces.
constexpr size_t kUnspacedBytes = 6;
constexpr double kLeastOthers = 1e-12;

bool is_in_word(char c) { return is_letter(c) || is_digit(c) || (c & 0x80) != 0; }
bool starts_unspaced(char c) { return static_cast<uint8_t>(c) >= 0xE3 && static_cast<uint8_t>(c) <= 0xE9; }

std::vector<uint32_t> hash_words(std::string_view question, uint64_t key) {
  const std::string text = lower(question);
  std::vector<uint32_t> words;
  for (size_t at = 0; at < text.size();) {
    size_t end = at;
    const size_t limit = std::min(text.size(), starts_unspaced(text[at]) ? at + kUnspacedBytes : SIZE_MAX);
    while (end < limit && is_in_word(text[end])) ++end;
    // Which number it is says little of a question's kind.
    const std::string_view word = is_digit(text[at]) ? "0" : std::string_view(text).substr(at, end - at);
    if (end > at) words.push_back(static_cast<uint32_t>(hash64(word, key)));
    at = std::max(end, at + 1);
  }
  if (words.size() > 2 * kWordsAtEachEnd) words.erase(words.begin() + kWordsAtEachEnd, words.end() - kWordsAtEachEnd);
  std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  return words;
}

float count_hedges(std::string_view text) {
  static const RE2 hedge(
      R"((?i)\b(?:wait|however|not sure|unsure|uncertain|(?:don['’]t|do not) (?:know|have)|cannot|can['’]t|closest|)"
      R"(none of the|assum\w+|likely|probably|maybe|perhaps|might|approximately|re-?check|re-?evaluate|mistake)\b)");
  float count = 0;
  for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, hedge);) ++count;
  return count;
}

}  // namespace

PromptFeatures PromptFeatures::of(std::string_view question, const classify::Reading& reading, size_t tokens,
                                  bool has_tools, uint64_t key) {
  return {hash_words(question, key), reading.prediction.score(), static_cast<float>(tokens),
          reading.subject.is_everyday, has_tools};
}

DraftFeatures DraftFeatures::of(const api::ReplyContent& draft) {
  const std::string_view text = without_thinking(draft.text);
  DraftFeatures features{.hedges = count_hedges(text), .bytes = static_cast<float>(text.size())};
  if (draft.tokens.empty()) return features;

  // The tokens also spell the template's tags, so the answer is looked for in them and not in the text.
  static const RE2 closing_tag(R"(<[^<>]*>\s*$)");
  std::string spelt;
  for (const api::TokenOdds& token : draft.tokens) spelt += token.text;
  RE2::Replace(&spelt, closing_tag, "");
  const std::string_view answer = short_answer_in(without_thinking(spelt));
  features.has_short_answer = !answer.empty();
  const size_t begin = answer.empty() ? 0 : static_cast<size_t>(answer.data() - spelt.data());
  const size_t end = answer.empty() ? SIZE_MAX : begin + answer.size();
  double others = 0;
  size_t at = 0;
  for (const api::TokenOdds& token : draft.tokens) {
    if (at < end && at + token.text.size() > begin && std::isfinite(token.others)) others += token.others;
    at += token.text.size();
  }
  if (answer.empty()) others /= static_cast<double>(draft.tokens.size());
  features.doubt = static_cast<float>(std::log10(std::clamp(others, kLeastOthers, 1.0)));
  return features;
}

}  // namespace reckon::reasoning
