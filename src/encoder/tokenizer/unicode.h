// Character properties, as the `tokenizers` package sees them.
#pragma once

#include "encoder/tokenizer/text.h"

namespace reckon::encoder::unicode {

bool is_space(char32_t c);
bool is_control(char32_t c);  // Categories Cc, Cf and Co.
bool is_punctuation(char32_t c);
bool is_accent(char32_t c);  // Category Mn.
bool is_mark(char32_t c);    // Categories Mn, Mc and Me.
bool is_letter(char32_t c);
bool is_number(char32_t c);

void push_lower(char32_t c, Span origin, Text& out);

struct Character {
  char32_t c;
  Span origin;
  int combining_class = 0;
};

// The three steps of the normal forms.
void push_decomposed(char32_t c, Span origin, bool compatible, std::vector<Character>& out);
void order_marks(std::vector<Character>& characters);
void compose(std::vector<Character>& characters);

// Visits each grapheme cluster.
void for_each_cluster(const Text& text, Span part, const std::function<void(Span)>& visit);

bool is_ascii(std::string_view text);

}  // namespace reckon::encoder::unicode
