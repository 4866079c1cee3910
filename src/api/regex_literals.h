// A regex that constrains a reply, as the guards read and mask it: `jo@example\.com` holds "jo@example.com".
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/rewrite.h"

namespace reckon::api {

class RegexLiterals {
 public:
  explicit RegexLiterals(std::string regex);

  [[nodiscard]] const std::string& text() const { return text_; }  // The regex, with escaped punctuation made plain.
  // Nothing if a replacement covers more than plain characters and choices, since no stand-in would match the same.
  [[nodiscard]] std::optional<std::string> replaced(std::span<const Replacement> replacements,
                                                    const Rewriter::StandIn& stand_in) const;

 private:
  struct Character {
    uint32_t at;  // In the regex.
    bool is_literal;
  };

  std::string regex_;
  std::string text_;
  std::vector<Character> characters_;  // One for each byte of the text, and one for its end.
};

}  // namespace reckon::api
