// Character properties, as the `tokenizers` package sees them.
#pragma once

#include "encoder/tokenizer/text.h"

namespace reckon::encoder::unicode {

bool is_space(char32_t c);
bool is_control(char32_t c);  // Categories Cc, Cf and Co.
bool is_punctuation(char32_t c);
bool is_accent(char32_t c);  // Category Mn.
bool is_letter(char32_t c);
bool is_number(char32_t c);

void push_lower(char32_t c, Span origin, Text& out);
void decompose(const Text& in, Text& out);  // NFD.

bool is_ascii(std::string_view text);

}  // namespace reckon::encoder::unicode
