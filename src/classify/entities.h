// Turns the encoder's labels for tokens into spans of personal data.
#pragma once

#include "classify/patterns.h"
#include "classify/window.h"

namespace reckon::classify {

struct LabelledToken {
  Span span;
  WindowReading::Token label;
};

// `tokens` are in order. A word is taken or left as a whole, and neighbours of one type are joined.
std::vector<PiiSpan> join_entities(std::string_view text, std::span<const LabelledToken> tokens,
                                   std::span<const std::string> labels);

// Whether a name of one word is here a part of code or of a file's name, as in `errors.New(` or `CLAUDE.md`.
bool is_name_in_code(std::string_view text, Span span, std::string_view type);

// Adds the encoder's spans to those of the patterns, which are surer of a value's type and of its ends.
void add_entities(std::vector<PiiSpan>& spans, std::vector<PiiSpan> entities);

}  // namespace reckon::classify
