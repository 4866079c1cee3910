#include <array>

#include "base/text.h"
#include "encoder/tokenizer/text.h"
#include "encoder/tokenizer/unicode.h"

namespace reckon::encoder {
namespace {

enum class Role : uint8_t { kJoins, kSeparates, kStandsAlone };

Role bert_role(char32_t c) {
  if (unicode::is_space(c)) return Role::kSeparates;
  return unicode::is_punctuation(c) ? Role::kStandsAlone : Role::kJoins;
}

PreTokenizer split_by_role(Role (*role_of)(char32_t)) {
  std::array<Role, 128> ascii{};
  for (char32_t c = 0; c < ascii.size(); ++c) ascii[c] = role_of(c);
  return [=](Text& text, const std::vector<Span>& pieces, std::vector<Span>& words) {
    for (const Span piece : pieces) {
      uint32_t begin = piece.begin;
      text.for_each(piece, [&](char32_t c, Span at) {
        const Role role = c < ascii.size() ? ascii[c] : role_of(c);
        if (role == Role::kJoins) return;
        if (at.begin > begin) words.push_back({begin, at.begin});
        if (role == Role::kStandsAlone) words.push_back(at);
        begin = at.end;
      });
      if (piece.end > begin) words.push_back({begin, piece.end});
    }
  };
}

void add_pre_tokenizers(json::Value description, std::vector<PreTokenizer>& steps) {
  const std::string type = description["type"].string();
  if (type == "Sequence") {
    for (const json::Value step : description["pretokenizers"].items()) add_pre_tokenizers(step, steps);
  } else if (type == "BertPreTokenizer") {
    steps.push_back(split_by_role(bert_role));
  } else if (description.is_set()) {
    reject_tokenizer("the pre-tokenizer " + quote(type) + " is not supported");
  }
}

}  // namespace

std::vector<PreTokenizer> make_pre_tokenizers(json::Value description) {
  std::vector<PreTokenizer> steps;
  add_pre_tokenizers(description, steps);
  return steps;
}

}  // namespace reckon::encoder
