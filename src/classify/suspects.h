// The parts of a long text that the screens cannot clear, which are all that the encoder then reads of it.
#pragma once

#include "classify/adapter.h"

namespace reckon::classify {

// A place at or shortly before `at` that is not inside a word.
size_t cut_near(std::string_view text, size_t at);
Span with_margins(std::string_view text, Span own, size_t margin);

// In order, apart, and with enough around them to be understood. `certain` are read in any case. The adapter must have
// a PII screen.
std::vector<Span> suspect_parts(const Adapter& adapter, std::string_view text, std::vector<Span> certain);

}  // namespace reckon::classify
