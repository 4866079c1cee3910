#include "classify/language.h"

// clang-format off
#include <cstdio>  // CLD2's header needs it first.
#include <cld2/public/compact_lang_det.h>
#include <cld2/public/encodings.h>
// clang-format on
#include <utf8proc.h>

#include <array>
#include <bit>
#include <memory>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::classify {
namespace {

using encoder::unicode::is_ascii;

struct Script {
  char32_t first;
  char32_t last;
  std::string_view language;
  size_t weight;  // About how many Latin letters one character is worth.
};

constexpr Script kScripts[] = {{0x3040, 0x30FF, "ja", 12}, {0x4E00, 0x9FFF, "zh", 4}, {0xAC00, 0xD7AF, "ko", 4},
                               {0x400, 0x4FF, "ru", 2},    {0x590, 0x5FF, "he", 2},   {0x600, 0x6FF, "ar", 2},
                               {0x900, 0x97F, "hi", 2},    {0xE00, 0xE7F, "th", 2},   {0x1EA0, 0x1EFF, "vi", 16},
                               {0x3AC, 0x3AF, "el", 24},   {0x3CC, 0x3CE, "el", 24},  {0x530, 0x58F, "other", 2},
                               {0x980, 0x18AF, "other", 2}};

constexpr std::string_view kNamedLanguages[] = {"de", "fr", "es", "it", "pt", "nl", "pl", "tr", "id", "vi"};
// CLD2 knows more languages in the Latin script, but takes code and English names for the rarer ones.
constexpr std::string_view kOtherLanguages = " af bs ca cs da et fi gl hr hu lt lv ms no ro sk sl sr sv sw tl ";
constexpr size_t kShortestProse = 16;
constexpr double kLeastLanguageScore = 400;  // About 1,000 is usual for prose.

// A word of up to eight letters, in one integer.
constexpr uint64_t packed_word(std::string_view word) {
  uint64_t packed = 0;
  for (const char c : word) packed = packed << 8 | static_cast<uint8_t>(c);
  return packed;
}

constexpr auto kEnglishWords = [](auto... words) { return std::array{packed_word(words)...}; }(
                                   "the", "of", "and", "to", "is", "that", "it", "for", "with", "what", "how", "are",
                                   "this", "you", "be", "which", "can", "does", "who", "when", "from", "have", "my",
                                   "if", "why");

bool is_part_of_word(char c) { return static_cast<uint8_t>(c) >= 0x80 || is_letter(c); }

// Most questions are, and this is far quicker than CLD2. Other languages share some of the words, so one is not enough.
bool is_plainly_english(std::string_view text) {
  size_t words = 0;
  size_t english = 0;
  uint32_t seen = 0;
  uint64_t word = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at < text.size() && is_part_of_word(text[at])) {
      word = word << 8 | static_cast<uint8_t>(lower(text[at]));
    } else if (word != 0) {
      ++words;
      const auto* found = std::ranges::find(kEnglishWords, std::exchange(word, 0));
      if (found == kEnglishWords.end()) continue;
      ++english;
      seen |= 1U << (found - kEnglishWords.begin());
    }
  }
  return std::popcount(seen) >= 2 && english * 7 >= words;
}

// Without paths, flags, numbers and identifiers, whose pieces look like words of any language.
std::string prose_of(std::string_view text) {
  std::string prose;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t begin = at;
    while (at < text.size() && !is_space(text[at])) ++at;
    std::string_view word = text.substr(begin, at - begin);
    word.remove_prefix(std::min(word.find_first_not_of("\"'(*"), word.size()));
    word = word.substr(0, word.find_last_not_of("\"')*.,:;!?") + 1);
    const auto belongs = [](char c) { return is_part_of_word(c) || c == '\'' || c == '-'; };
    if (!word.empty() && is_part_of_word(word[0]) && std::ranges::all_of(word, belongs)) append(prose, word, ' ');
  }
  return prose;
}

// Empty if it is not UTF-8.
std::string in_nfc(std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                             static_cast<utf8proc_ssize_t>(text.size()), &bytes, UTF8PROC_COMPOSE);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owned(bytes, std::free);
  return size > 0 ? std::string(bytes, bytes + size) : "";
}

std::string_view by_words(std::string_view text) {
  if (is_plainly_english(text)) return kEnglish;
  const std::string prose = prose_of(text);
  if (prose.size() < kShortestProse && is_ascii(prose)) return kEnglish;
  const CLD2::CLDHints hints{nullptr, nullptr, CLD2::UNKNOWN_ENCODING, CLD2::UNKNOWN_LANGUAGE};
  CLD2::Language languages[3] = {CLD2::UNKNOWN_LANGUAGE};
  int percentages[3] = {};
  double scores[3] = {};
  int letters = 0;
  int valid_bytes = 0;
  bool is_reliable = false;
  CLD2::ExtDetectLanguageSummaryCheckUTF8(prose.data(), static_cast<int>(prose.size()), /*is_plain_text=*/true, &hints,
                                          CLD2::kCLDFlagBestEffort, languages, percentages, scores, nullptr, &letters,
                                          &is_reliable, &valid_bytes);
  if (scores[0] < kLeastLanguageScore) return kEnglish;
  const std::string_view code = CLD2::LanguageCode(languages[0]);
  if (const auto* named = std::ranges::find(kNamedLanguages, code); named != std::end(kNamedLanguages)) return *named;
  return prose.size() >= kShortestProse && lists_word(kOtherLanguages, code) ? "other" : kEnglish;
}

}  // namespace

std::string_view language_of(std::string_view text) {
  constexpr size_t kReadBytes = 600;
  text = text.substr(0, utf8::boundary(text, kReadBytes));
  if (is_ascii(text)) return by_words(text);
  // Combining accents and Hangul's separate letters start with these bytes, and CLD2 knows only composed ones.
  const std::string joined = text.find_first_of("\xCC\xCD\xE1") != std::string_view::npos ? in_nfc(text) : "";
  if (!joined.empty()) text = joined;
  std::array<size_t, std::size(kScripts)> weights{};
  size_t latin = 0;
  for (size_t at = 0; at < text.size();) {
    const char32_t c = utf8::next(text, at);
    latin += c < 0x80 && is_letter(static_cast<char>(c)) ? 1 : 0;
    for (size_t i = 0; c >= 0x80 && i < weights.size(); ++i)
      weights[i] += c >= kScripts[i].first && c <= kScripts[i].last ? kScripts[i].weight : 0;
  }
  const auto best = std::ranges::max_element(weights);
  return *best > latin ? kScripts[best - weights.begin()].language : by_words(text);
}

bool has_other_language(std::string_view text) {
  size_t letters = 0;
  for (size_t at = 0; at < text.size() && letters < 2;) {
    const char32_t c = utf8::next(text, at);
    const auto has_it = [c](const Script& script) { return c >= script.first && c <= script.last; };
    letters += c >= 0x80 && std::ranges::any_of(kScripts, has_it) ? 1 : 0;
  }
  return letters >= 2 || language_of(text) != kEnglish;
}

}  // namespace reckon::classify
