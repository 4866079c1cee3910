// Runs a Hugging Face tokenizer.json. The file's own truncation and padding settings are ignored.
#pragma once

#include <limits>

#include "encoder/tokenizer/added_tokens.h"
#include "encoder/tokenizer/text.h"

namespace reckon::encoder {

struct Tokens {
  std::vector<int32_t> ids;
  std::vector<Span> offsets;  // Bytes of the original text; empty for the template's own tokens.
  bool truncated = false;
};

class Tokenizer {
 public:
  explicit Tokenizer(json::Value file);  // Throws a Failure.

  // Text past `max_tokens`, which counts the template's tokens, is dropped. Safe to call from many threads.
  [[nodiscard]] Tokens encode(std::string_view text, size_t max_tokens = std::numeric_limits<size_t>::max()) const {
    return encode(text, max_tokens, raw_tokens_);
  }
  // The same, but a "[SEP]" in the text is only its characters.
  [[nodiscard]] Tokens encode_plainly(std::string_view text, size_t max_tokens) const {
    return encode(text, max_tokens, {});
  }

  [[nodiscard]] int32_t largest_id() const { return largest_id_; }

 private:
  struct Scratch;

  [[nodiscard]] Tokens encode(std::string_view text, size_t max_tokens, const AddedTokens& special) const;
  void read_added_tokens(json::Value list);
  void read_post_processor(json::Value processor);
  void normalize(std::string_view original, Span part, Scratch& scratch) const;
  void encode_normalized(Scratch& scratch, Tokens& tokens) const;
  void encode_words(Span part, Scratch& scratch, Tokens& tokens) const;

  AddedTokens raw_tokens_;
  std::vector<Normalizer> normalizers_;
  AddedTokens normalized_tokens_;
  std::vector<PreTokenizer> pre_tokenizers_;
  WordModel model_;
  std::vector<int32_t> before_;
  std::vector<int32_t> after_;
  bool trims_offsets_ = false;
  int32_t largest_id_ = 0;
};

}  // namespace reckon::encoder
