#include "encoder/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/text.h"
#include "encoder/tokenizer/unicode_versions.h"

namespace reckon::encoder::unicode {
namespace {

const utf8proc_property_t& properties(char32_t c) { return *utf8proc_get_property(static_cast<int32_t>(c)); }

bool in_categories(char32_t c, int first, int last) {
  const int category = properties(c).category;
  return category >= first && category <= last;
}

}  // namespace

bool is_space(char32_t c) {
  if (c < 0x80) return reckon::is_space(static_cast<char>(c));
  return c == 0x85 || in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_control(char32_t c) {
  return in_categories(c, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) && !contains(kUnknownToBert, c);
}

bool is_punctuation(char32_t c) {
  if (c < 0x80) return c > ' ' && c < 0x7F && !is_letter(c) && !is_number(c);
  return (in_categories(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) && !contains(kUnknownToBert, c)) ||
         contains(kStillPunctuation, c);
}

bool is_accent(char32_t c) {
  return c == kStillAnAccent ||
         (c >= 0x300 && properties(c).category == UTF8PROC_CATEGORY_MN && !contains(kUnknownToBert, c));
}

bool is_mark(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME); }

bool is_letter(char32_t c) {
  if (c < 0x80) return reckon::is_letter(static_cast<char>(c));
  return in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) || contains(kNewLetters, c);
}

bool is_number(char32_t c) {
  if (c < 0x80) return is_digit(static_cast<char>(c));
  return in_categories(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO) || contains(kNewNumbers, c);
}

void push_lower(char32_t c, Span origin, Text& out) {
  out.push(static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(c))), origin);
  if (c == U'İ') out.push(U'\u0307', origin);  // The one letter whose lower case is two characters.
}

void push_decomposed(char32_t c, Span origin, bool compatible, std::vector<Character>& out) {
  if (c < 0xA0 || contains(kUnknownToNormalForms, c)) return out.push_back({c, origin});
  constexpr int kMostParts = 18;
  int32_t parts[kMostParts];
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (compatible ? UTF8PROC_COMPAT : 0));
  const auto count = utf8proc_decompose_char(static_cast<int32_t>(c), parts, kMostParts, options, nullptr);
  for (int i = 0; i < count; ++i) {
    const auto part = static_cast<char32_t>(parts[i]);
    out.push_back({part, origin, properties(part).combining_class});
  }
}

// The origins stay in the order of the text.
void order_marks(std::vector<Character>& characters) {
  const auto is_starter = [](const Character& character) { return character.combining_class == 0; };
  for (auto end = characters.begin(); end != characters.end();) {
    const auto begin = std::find_if_not(end, characters.end(), is_starter);
    end = std::find_if(begin, characters.end(), is_starter);
    if (std::ranges::is_sorted(begin, end, {}, &Character::combining_class)) continue;
    std::vector<Character> ordered(begin, end);
    std::ranges::stable_sort(ordered, {}, &Character::combining_class);
    std::transform(begin, end, ordered.begin(), begin, [](const Character& place, const Character& mark) {
      return Character{mark.c, place.origin, mark.combining_class};
    });
  }
}

void compose(std::vector<Character>& characters) {
  size_t kept = 0;
  size_t starter = SIZE_MAX;
  for (const Character next : characters) {
    if (starter != SIZE_MAX && next.c >= 0x300 &&
        (kept == starter + 1 || characters[kept - 1].combining_class < next.combining_class)) {
      int32_t pair[] = {static_cast<int32_t>(characters[starter].c), static_cast<int32_t>(next.c)};
      constexpr char32_t kBeforeHangulFinals = 0x11A7;  // utf8proc 2.8 takes it for one of them.
      const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
      if (next.c != kBeforeHangulFinals && utf8proc_normalize_utf32(pair, 2, options) == 1) {
        characters[starter].c = static_cast<char32_t>(pair[0]);
        characters[starter].origin.end = next.origin.end;
        continue;
      }
    }
    if (next.combining_class == 0) starter = kept;
    characters[kept++] = next;
  }
  characters.resize(kept);
}

void for_each_cluster(const Text& text, Span part, const std::function<void(Span)>& visit) {
  uint32_t begin = part.begin;
  int32_t previous = 0;
  int32_t state = 0;
  text.for_each(part, [&](char32_t c, Span at) {
    if (c > 0x7F && contains(kNewMarks, c)) c = U'\u0301';
    if (at.begin > part.begin && utf8proc_grapheme_break_stateful(previous, static_cast<int32_t>(c), &state)) {
      visit({std::exchange(begin, at.begin), at.begin});
    }
    previous = static_cast<int32_t>(c);
  });
  if (part.end > begin) visit({begin, part.end});
}

bool is_ascii(std::string_view text) {
  unsigned bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

}  // namespace reckon::encoder::unicode
