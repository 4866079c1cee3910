#include "reasoning/loop/new_wording.h"

#include <algorithm>
#include <cmath>

namespace reckon::reasoning {
namespace {

constexpr float kRecurring = 6;
// A word is known after this many comparisons, and after more if they went worse than was predicted.
constexpr float kEnoughComparisons = 3;
constexpr float kMoreForEachSurprise = 8;
constexpr float kMostComparisons = 60;
constexpr size_t kFewestNewWords = 2;

}  // namespace

bool NewWording::is_new(std::span<const uint32_t> words) {
  size_t count = 0;
  for (const uint32_t word : words) {
    Slot& slot = slots_[word % kSlots];
    if (slot.word != word && --slot.recent <= 0) slot = {word};
    if (slot.word != word) continue;
    const float chance = std::sqrt(slot.comparisons) / 2;
    const float needed =
        std::min(kEnoughComparisons + kMoreForEachSurprise * std::max(slot.excess - chance, 0.0F), kMostComparisons);
    if (++slot.recent >= kRecurring && slot.comparisons < needed) ++count;
  }
  return count >= std::max(kFewestNewWords, words.size() / 16);
}

void NewWording::add_comparison(std::span<const uint32_t> words, double excess) {
  for (const uint32_t word : words) {
    Slot& slot = slots_[word % kSlots];
    if (slot.word != word) continue;
    ++slot.comparisons;
    slot.excess += static_cast<float>(excess);
  }
}

void NewWording::fade(float factor) {
  for (Slot& slot : slots_) slot.recent *= factor;
}

}  // namespace reckon::reasoning
