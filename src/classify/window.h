// The encoder reads text in short windows, and one pass over a window serves every head.
#pragma once

#include "encoder/encoder.h"
#include "encoder/pass.h"

namespace reckon::classify {

constexpr size_t kWindowTokens = 128;

struct Window {
  std::vector<int32_t> ids;
  // Its tokens' places in the text. A token that a neighbouring window sees further from its edge has an empty one.
  std::vector<encoder::Span> offsets;
};

struct WindowReading {
  struct Token {
    uint8_t label;
    uint8_t certainty;  // That it is personal data of any type, in 255ths.
  };

  std::vector<float> embedding;
  std::vector<Token> tokens;       // Empty without an adapter.
  float injection = 0;             // Log-odds.
  std::optional<float> planted{};  // The same for a tool's result, if the adapter has a head for that.
};

Window first_window(const encoder::Encoder& encoder, std::string_view text);
// Overlapping windows of even size that cover the whole text. For a short one, that is its first_window().
std::vector<Window> all_windows(const encoder::Encoder& encoder, std::string_view text);

}  // namespace reckon::classify
