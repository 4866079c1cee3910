#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "json/document.h"

namespace reckon::encoder {

// Strings to ids, in one flat table: a look-up costs one or two cache misses and no allocation.
class Vocabulary {
 public:
  static constexpr int32_t kAbsent = -1;

  void add(std::string_view token, int32_t id);
  [[nodiscard]] int32_t find(std::string_view token) const { return slots_[slot_of(token)].id; }
  [[nodiscard]] size_t longest() const { return longest_; }

 private:
  struct Slot {
    uint32_t begin = 0;
    uint32_t size = 0;
    int32_t id = kAbsent;
  };

  [[nodiscard]] std::string_view token_in(const Slot& slot) const { return {text_.data() + slot.begin, slot.size}; }
  [[nodiscard]] size_t slot_of(std::string_view token) const;

  std::vector<Slot> slots_{64};
  std::string text_;
  size_t count_ = 0;
  size_t longest_ = 0;
};

// A token id in tokenizer.json. Throws a Failure for anything else.
int32_t read_token_id(json::Value value);

}  // namespace reckon::encoder
