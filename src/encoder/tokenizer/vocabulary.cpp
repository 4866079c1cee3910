#include "encoder/tokenizer/vocabulary.h"

#include <limits>

#include "base/hash.h"
#include "base/text.h"
#include "encoder/tokenizer/text.h"

namespace reckon::encoder {

size_t Vocabulary::slot_of(std::string_view token) const {
  const size_t mask = slots_.size() - 1;
  size_t at = hash64(token) & mask;
  while (slots_[at].id != kAbsent && token_in(slots_[at]) != token) at = (at + 1) & mask;
  return at;
}

void Vocabulary::add(std::string_view token, int32_t id) {
  if (++count_ * 2 > slots_.size()) {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.id != kAbsent) slots_[slot_of(token_in(slot))] = slot;
    }
  }
  slots_[slot_of(token)] = {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(token.size()), id};
  text_ += token;
  longest_ = std::max(longest_, token.size());
}

int32_t read_token_id(json::Value value) {
  const int64_t id = value.integer().value_or(-1);
  if (id < 0 || id > std::numeric_limits<int32_t>::max()) reject_tokenizer(quote(value.raw()) + " is not a token id");
  return static_cast<int32_t>(id);
}

}  // namespace reckon::encoder
