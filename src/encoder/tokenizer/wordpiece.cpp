#include <algorithm>

#include "encoder/tokenizer/text.h"
#include "encoder/tokenizer/vocabulary.h"

namespace reckon::encoder {
namespace {

struct WordPiece {
  Vocabulary first;
  Vocabulary later;  // Without their "##".
  int32_t unknown = 0;
  size_t most_characters = 0;

  // Takes the longest known piece again and again. One miss makes the whole word unknown.
  bool try_split(std::string_view word, std::vector<Piece>& pieces) const {
    if (word.size() > most_characters &&
        word.size() - static_cast<size_t>(std::ranges::count_if(word, utf8::is_continuation)) > most_characters) {
      return false;
    }
    for (size_t begin = 0; begin < word.size();) {
      const Vocabulary& vocabulary = begin == 0 ? first : later;
      size_t end = utf8::boundary(word, begin + vocabulary.longest());
      int32_t id = Vocabulary::kAbsent;
      while (end > begin && (id = vocabulary.find(word.substr(begin, end - begin))) == Vocabulary::kAbsent) {
        end = utf8::boundary(word, end - 1);
      }
      if (id == Vocabulary::kAbsent) return false;
      pieces.push_back({id, span_of(begin, end)});
      begin = end;
    }
    return true;
  }

  void operator()(std::string_view word, std::vector<Piece>& pieces) const {
    if (!try_split(word, pieces)) pieces.assign(1, {unknown, span_of(0, word.size())});
  }
};

}  // namespace

WordModel make_wordpiece(json::Value description) {
  WordPiece model;
  const std::string prefix = description["continuing_subword_prefix"].string();
  for (const auto [key, value] : description["vocab"].members()) {
    const std::string token = key.string();
    model.first.add(token, read_token_id(value));
    if (token.starts_with(prefix)) model.later.add(token.substr(prefix.size()), read_token_id(value));
  }
  model.unknown = model.first.find(description["unk_token"].string());
  if (model.unknown == Vocabulary::kAbsent) reject_tokenizer("its unk_token is not in its vocabulary");
  model.most_characters = static_cast<size_t>(description["max_input_chars_per_word"].integer().value_or(100));
  return model;
}

}  // namespace reckon::encoder
