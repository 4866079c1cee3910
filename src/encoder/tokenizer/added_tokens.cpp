#include "encoder/tokenizer/added_tokens.h"

#include <algorithm>

#include "encoder/tokenizer/unicode.h"

namespace reckon::encoder {
namespace {

char32_t character_at(std::string_view text, size_t at) { return at < text.size() ? utf8::next(text, at) : 0; }
char32_t character_before(std::string_view text, size_t at) {
  return at > 0 ? character_at(text, utf8::boundary(text, at - 1)) : 0;
}
bool is_word_character(char32_t c) {
  return c == '_' || unicode::is_letter(c) || unicode::is_number(c) || unicode::is_accent(c);
}

}  // namespace

void AddedTokens::add(Token token) {
  if (token.content.empty()) return;
  auto& tokens = by_first_byte_[static_cast<unsigned char>(token.content[0])];
  const auto shorter =
      std::ranges::find_if(tokens, [&](const Token& t) { return t.content.size() < token.content.size(); });
  tokens.insert(shorter, std::move(token));
  empty_ = false;
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, size_t from) const {
  for (size_t begin = from; begin < text.size() && !empty_; ++begin) {
    const auto& tokens = by_first_byte_[static_cast<unsigned char>(text[begin])];
    if (tokens.empty()) continue;
    const std::string_view rest = text.substr(begin);
    const auto token = std::ranges::find_if(tokens, [&](const Token& t) {
      return (t.content.size() == 1 || (rest.size() > 1 && rest[1] == t.content[1])) && rest.starts_with(t.content);
    });
    if (token == tokens.end()) continue;
    size_t end = begin + token->content.size();
    if (token->whole_word_only &&
        (is_word_character(character_before(text, begin)) || is_word_character(character_at(text, end)))) {
      begin = end - 1;
      continue;
    }
    while (token->takes_space_before && begin > from && unicode::is_space(character_before(text, begin))) {
      begin = utf8::boundary(text, begin - 1);
    }
    while (token->takes_space_after && unicode::is_space(character_at(text, end))) utf8::next(text, end);
    return Match{span_of(begin, end), token->id};
  }
  return std::nullopt;
}

}  // namespace reckon::encoder
