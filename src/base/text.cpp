#include "base/text.h"

#include <numeric>

#include "base/utf8.h"

namespace reckon {
namespace {

// Edits between two names, a swap of neighbours counting as one.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> above(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = lower(c);
  return out;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string fold_name(std::string_view name) {
  std::string out = lower(trim(name));
  std::replace_if(out.begin(), out.end(), [](char c) { return c == ' ' || c == '-'; }, '_');
  return out;
}

std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> candidates) {
  constexpr size_t kLongestName = 100;
  const std::string folded = fold_name(typed.substr(0, kLongestName));
  std::optional<std::string> best;
  size_t best_distance = std::max<size_t>(2, folded.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(folded, fold_name(candidate));
    if (distance < best_distance && distance < candidate.size()) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view typed, std::span<const std::string> candidates) {
  if (const auto close = nearest(typed, candidates)) return concat("use \"", *close, "\", which is the nearest");
  return concat("use one of: ", join(candidates, ", "));
}

std::string quote(std::string_view text) {
  constexpr size_t kLongestQuote = 120;
  std::string out = "\"";
  size_t at = 0;
  while (at < text.size() && at < kLongestQuote) {
    const char32_t c = utf8::next(text, at);
    utf8::append(out, c < 0x20 || (c >= 0x7F && c < 0xA0) ? U'?' : c);
  }
  return out + (at < text.size() ? "...\"" : "\"");
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = 0;
    const bool escaped = text[at] == '%' && at + 2 < text.size() &&
                         std::from_chars(&text[at + 1], &text[at + 1] + 2, byte, 16).ptr == &text[at + 1] + 2;
    decoded += escaped ? static_cast<char>(byte) : text[at];
    at += escaped ? 2 : 0;
  }
  return decoded;
}

bool matches_wildcard(std::string_view pattern, std::string_view text) {
  const std::vector<std::string_view> parts = split(pattern, '*');
  if (parts.size() <= 1) return pattern == text;
  if (!text.starts_with(parts.front())) return false;
  text.remove_prefix(parts.front().size());
  for (const std::string_view part : std::span(parts).subspan(1, parts.size() - 2)) {
    const size_t at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return text.ends_with(parts.back());
}

bool lists_word(std::string_view words, std::string_view word) {
  for (size_t at = words.find(word, 1); at != std::string_view::npos; at = words.find(word, at + 1)) {
    if (words[at - 1] == ' ' && words.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

}  // namespace reckon
