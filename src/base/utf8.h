#pragma once

#include <string>
#include <string_view>

namespace reckon::utf8 {

constexpr char32_t kReplacement = 0xFFFD;

constexpr bool is_surrogate(char32_t c) { return c >= 0xD800 && c <= 0xDFFF; }
constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// Decodes the sequence at `at` and returns its length, or 0 if it is malformed. Surrogates count as well formed.
inline size_t decode(std::string_view text, size_t at, char32_t& c) {
  const auto lead = static_cast<unsigned char>(text[at]);
  c = lead;
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (length > text.size() - at) return 0;
  c &= 0xFFU >> (length + 1);
  for (size_t i = 1; i < length; ++i) {
    if (!is_continuation(text[at + i])) return 0;
    c = c << 6 | (static_cast<unsigned char>(text[at + i]) & 0x3FU);
  }
  const bool overlong = (length == 3 && c < 0x800) || (length == 4 && c < 0x10000);
  return overlong || c > 0x10FFFF ? 0 : length;
}

// Reads one character and advances. Anything that is not a Unicode scalar value reads as U+FFFD.
inline char32_t next(std::string_view text, size_t& at) {
  char32_t c = 0;
  const size_t length = decode(text, at, c);
  at += length == 0 ? 1 : length;
  return length == 0 || is_surrogate(c) ? kReplacement : c;
}

inline void append(std::string& out, char32_t c) {
  if (c < 0x80) {
    out += static_cast<char>(c);
    return;
  }
  const unsigned trailing = 1U + (c >= 0x800 ? 1U : 0U) + (c >= 0x10000 ? 1U : 0U);
  out += static_cast<char>((0xFF80U >> trailing) | (c >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) out += static_cast<char>(0x80U | ((c >> (6 * i)) & 0x3FU));
}

constexpr char32_t combine_surrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}

// The last character boundary at or before `at`.
inline size_t boundary(std::string_view text, size_t at) {
  if (at >= text.size()) return text.size();
  for (int steps = 0; steps < 3 && at > 0 && is_continuation(text[at]); ++steps) --at;
  return at;
}

}  // namespace reckon::utf8
