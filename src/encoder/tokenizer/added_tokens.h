#pragma once

#include <array>
#include <optional>

#include "encoder/tokenizer/text.h"

namespace reckon::encoder {

// Tokens that are cut out of the text whole, before it is split into words.
class AddedTokens {
 public:
  struct Token {
    std::string content;
    int32_t id;
    bool takes_space_before;
    bool takes_space_after;
    bool whole_word_only;
  };

  struct Match {
    Span bytes;
    int32_t id;
  };

  void add(Token token);

  // The leftmost, then longest, match that starts at or after `from`.
  [[nodiscard]] std::optional<Match> find(std::string_view text, size_t from) const;

 private:
  std::array<std::vector<Token>, 256> by_first_byte_;  // Longest first.
  bool empty_ = true;
};

}  // namespace reckon::encoder
