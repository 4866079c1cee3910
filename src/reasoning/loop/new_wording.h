// Notices a new kind of question by its wording: words that keep coming back, and that few comparisons have had.
// A sample of one in twenty would let hundreds of them pass before it had learnt anything of them.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace reckon::reasoning {

class NewWording {
 public:
  // Counts the words of a request, and says whether it is of such a kind.
  bool is_new(std::span<const uint32_t> words);
  // `excess` is 1 if the answer changed, less the chance of that which was predicted.
  void add_comparison(std::span<const uint32_t> words, double excess);
  void fade(float factor);

 private:
  static constexpr size_t kSlots = 2048;

  // A frequent word keeps its slot, and rare ones replace each other.
  struct Slot {
    uint32_t word = 0;
    float recent = 0;
    float comparisons = 0;
    float excess = 0;
  };

  std::array<Slot, kSlots> slots_{};
};

}  // namespace reckon::reasoning
