#pragma once

#include <atomic>
#include <memory>

#include "encoder/tokenizer/text.h"

namespace reckon::encoder {

// Most words are tokens of the vocabulary, and most of those come out of the model as themselves. This remembers for
// which ones that has been seen, so that the model runs on each once.
class WholeWords {
 public:
  explicit WholeWords(size_t tokens = 0) : known_(std::make_shared<std::vector<std::atomic<bool>>>(tokens)) {}

  // `id` is the word's own token, or anything outside the vocabulary if it has none.
  template <class Model>
  void split(std::string_view word, int32_t id, std::vector<Piece>& pieces, Model model) const {
    std::atomic<bool>* known = static_cast<size_t>(id) < known_->size() ? &(*known_)[static_cast<size_t>(id)] : nullptr;
    if (known != nullptr && known->load(std::memory_order_relaxed))
      return pieces.push_back({id, span_of(0, word.size())});
    model();
    if (known != nullptr && pieces.size() == 1 && pieces[0].id == id && pieces[0].bytes.size() == word.size()) {
      known->store(true, std::memory_order_relaxed);
    }
  }

 private:
  std::shared_ptr<std::vector<std::atomic<bool>>> known_;
};

}  // namespace reckon::encoder
