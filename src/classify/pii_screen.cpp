#include "classify/pii_screen.h"

#include "base/text.h"

namespace reckon::classify {
namespace {

struct ScreenedWord {
  Span span;
  uint32_t hash = 0;
  uint32_t shape = 0;
};

bool is_wide(char c) { return (c & 0x80) != 0; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

uint32_t case_of(std::string_view word) {
  if (is_wide(word[0])) return 4;
  if (is_digit(word[0])) return 3;
  if (!is_upper(word[0])) return 0;
  return word.size() > 1 && is_upper(word[1]) ? 2 : 1;
}

uint32_t kind_of_gap(std::string_view gap) {
  if (gap == " ") return 0;
  if (gap.empty() || gap.find('\n') != std::string_view::npos || gap == ". " || gap == "? " || gap == "! ") return 1;
  return gap.back() == ' ' || gap.back() == '"' || gap.back() == '\'' ? 2 : 3;
}

// With an empty one at each end.
std::vector<ScreenedWord> screened_words(std::string_view text) {
  const auto is_part = [](char c) { return is_letter(c) || is_digit(c) || is_wide(c); };
  std::vector<ScreenedWord> words(1);
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t begin = at;
    uint32_t hash = 0;
    for (; at < text.size() && is_part(text[at]); ++at)
      hash = hash * 31 + static_cast<uint8_t>(is_digit(text[at]) ? '0' : lower(text[at]));
    if (at == begin) continue;
    const size_t gap = words.size() > 1 ? words.back().span.end : begin;
    words.push_back({span_of(begin, at), hash,
                     1 + case_of(text.substr(begin, at - begin)) + 5 * kind_of_gap(text.substr(gap, begin - gap))});
  }
  words.emplace_back();
  return words;
}

}  // namespace

std::vector<Span> PiiScreen::suspects(std::string_view text, float least) const {
  const std::vector<ScreenedWord> words = screened_words(text);
  std::vector<Span> found;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    const auto& [span, hash, shape] = words[i];
    const uint32_t values[] = {
        hash, hash, words[i - 1].hash, words[i + 1].hash, words[i - 1].shape * 32 + words[i + 1].shape, 0};
    float odds = 0;
    for (uint32_t kind = 0; kind < std::size(values); ++kind)
      odds += weights[(values[kind] * 0x01000193U + 32 * kind + (kind > 0 ? shape : 0)) * 0x9E3779B1U >> 15];
    // Punctuation and symbols begin with E2.
    const auto is_foreign = [](char c) { return static_cast<uint8_t>(c) >= 0xC3 && static_cast<uint8_t>(c) != 0xE2; };
    if (odds >= least || std::ranges::any_of(text.substr(span.begin, span.size()), is_foreign)) found.push_back(span);
  }
  return found;
}

}  // namespace reckon::classify
