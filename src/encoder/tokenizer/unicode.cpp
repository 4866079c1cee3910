#include "encoder/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/text.h"

namespace reckon::encoder::unicode {
namespace {

const utf8proc_property_t& properties(char32_t c) { return *utf8proc_get_property(static_cast<int32_t>(c)); }

bool in_categories(char32_t c, int first, int last) {
  const int category = properties(c).category;
  return category >= first && category <= last;
}

struct Marked {
  char32_t c;
  int combining_class;
};

}  // namespace

bool is_space(char32_t c) {
  if (c < 0x80) return reckon::is_space(static_cast<char>(c));
  return c == 0x85 || in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_control(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO); }

bool is_punctuation(char32_t c) {
  if (c < 0x80) return c > ' ' && c < 0x7F && !is_letter(c) && !is_number(c);
  return in_categories(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool is_accent(char32_t c) { return c >= 0x300 && properties(c).category == UTF8PROC_CATEGORY_MN; }

bool is_letter(char32_t c) {
  if (c < 0x80) return reckon::is_letter(static_cast<char>(c));
  return in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool is_number(char32_t c) {
  if (c < 0x80) return is_digit(static_cast<char>(c));
  return in_categories(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

void push_lower(char32_t c, Span origin, Text& out) {
  out.push(static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(c))), origin);
  if (c == U'İ') out.push(U'\u0307', origin);  // The one letter whose lower case is two characters.
}

void decompose(const Text& in, Text& out) {
  std::vector<Marked> marks;
  std::vector<Span> mark_origins;
  // Marks are put in canonical order, while their origins stay in the order of the text.
  const auto flush_marks = [&] {
    if (marks.empty()) return;
    std::ranges::stable_sort(marks, {}, &Marked::combining_class);
    for (size_t i = 0; i < marks.size(); ++i) out.push(marks[i].c, mark_origins[i]);
    marks.clear();
    mark_origins.clear();
  };
  in.for_each(in.whole(), [&](char32_t c, Span at) {
    constexpr int kMostParts = 8;
    int32_t parts[kMostParts] = {static_cast<int32_t>(c)};
    const auto count = c < 0xC0 ? 1 : utf8proc_decompose_char(parts[0], parts, kMostParts, UTF8PROC_DECOMPOSE, nullptr);
    for (int i = 0; i < count; ++i) {
      const auto part = static_cast<char32_t>(parts[i]);
      if (const int combining_class = part < 0x300 ? 0 : properties(part).combining_class) {
        marks.push_back({part, combining_class});
        mark_origins.push_back(in.origin(at));
      } else {
        flush_marks();
        out.push(part, in.origin(at));
      }
    }
  });
  flush_marks();
}

bool is_ascii(std::string_view text) {
  unsigned bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

}  // namespace reckon::encoder::unicode
