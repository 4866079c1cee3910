// Small string helpers. Letter case means ASCII case throughout.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace reckon {

constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

inline bool same_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() &&
         std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) { return lower(x) == lower(y); });
}

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

std::string percent_decoded(std::string_view text);
bool matches_wildcard(std::string_view pattern, std::string_view text);  // A * stands for any text.

// Lower case, with spaces and hyphens as underscores: the form in which names that people type are compared.
std::string fold_name(std::string_view name);

// The candidate that `typed` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view typed, std::span<const std::string> candidates);

// "did you mean "x"?" when one is close, otherwise "use one of: x, y".
std::string suggest(std::string_view typed, std::span<const std::string> candidates);

// Someone else's text made fit for a message: in quotes, short, valid UTF-8 and free of control characters.
std::string quote(std::string_view text);

template <class Range>
std::string join(const Range& parts, std::string_view separator) {
  std::string joined;
  bool first = true;
  for (const auto& part : parts) {
    if (!std::exchange(first, false)) joined += separator;
    joined += part;
  }
  return joined;
}

template <class Part>
void append_part(std::string& out, const Part& part) {
  if constexpr (std::is_arithmetic_v<Part> && !std::is_same_v<Part, char>) {
    char digits[32];
    out.append(digits, std::to_chars(digits, digits + sizeof digits, part).ptr);
  } else {
    out += part;
  }
}

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  (append_part(out, parts), ...);
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  append(out, parts...);
  return out;
}

// `words` has a space before and after each of its words.
bool lists_word(std::string_view words, std::string_view word);

// The whole of `text` as a number, or nothing.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace reckon
