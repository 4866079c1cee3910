// The ways of writing text that a language model reads through.
#pragma once

#include "classify/normalize.h"

namespace reckon::classify {

// Reads one character and advances. It may be written as a backslash, percent or HTML escape.
char32_t read_escaped(std::string_view text, size_t& at, bool is_json);

struct Decoded {
  Span span;
  std::string text;
};

// Runs of Base64 or hex that hold text, and of letters that are spaced out.
std::vector<Decoded> find_encoded(std::string_view text);

}  // namespace reckon::classify
