// A loaded model: its tokenizer and its transformer.
#pragma once

#include <string>

#include "encoder/checkpoint.h"
#include "encoder/tokenizer/tokenizer.h"

namespace reckon::encoder {

class Encoder {
 public:
  Encoder(hub::Model& model, Precision precision, const store::TensorFile* adapter = nullptr);  // Throws a Failure.

  // Never gives more tokens than the model has positions.
  [[nodiscard]] Tokens tokenize(std::string_view text, size_t max_tokens = SIZE_MAX) const {
    return tokenizer_.encode(text, std::min(max_tokens, transformer_.max_tokens));
  }

  [[nodiscard]] const Tokenizer& tokenizer() const { return tokenizer_; }
  [[nodiscard]] const Transformer& transformer() const { return transformer_; }
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }
  Checkpoint& checkpoint() { return checkpoint_; }

 private:
  Tokenizer tokenizer_;
  Checkpoint checkpoint_;
  Transformer transformer_;
  std::string fingerprint_;
};

}  // namespace reckon::encoder
