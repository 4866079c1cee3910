// The differences between two English questions that an embedding hardly shows, and that change the answer.
#pragma once

#include <string_view>

namespace reckon::cache {

// Whether both have the same numbers, names, symbols, quoted text, code, negations and direction words, and have those
// and all other words that they share in the same order.
bool has_same_terms(std::string_view a, std::string_view b);

}  // namespace reckon::cache
