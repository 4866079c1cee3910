#include "reasoning/repetition.h"

#include "base/hash.h"
#include "base/text.h"

namespace reckon::reasoning {
namespace {

constexpr size_t kSeenSlots = 16'384;
constexpr unsigned kCountMask = 3;

}  // namespace

void RepetitionDetector::add(std::string_view text) {
  for (const char c : text) {
    // Chinese and Japanese have no spaces, so each of their characters is taken as a word.
    const bool starts_character = static_cast<uint8_t>(c) >= 0xE3 && static_cast<uint8_t>(c) <= 0xE9;
    if (is_space(c) || starts_character) end_word();
    if (!is_space(c)) word_ = word_ * 257 + static_cast<uint8_t>(c) + 1;
  }
}

void RepetitionDetector::end_word() {
  if (word_ == 0) return;
  last_words_[words_++ % kWordsInRun] = std::exchange(word_, 0);
  if (words_ < kWordsInRun) return;
  uint64_t run = 0;
  for (size_t i = 0; i < kWordsInRun; ++i) run = Random::mix(run ^ last_words_[(words_ + i) % kWordsInRun]);
  seen_.resize(kSeenSlots);
  uint16_t& slot = seen_[run % kSeenSlots];
  const unsigned mark = static_cast<unsigned>(run >> 48) & ~kCountMask;
  const unsigned before = (slot & ~kCountMask) == mark ? slot & kCountMask : 0;
  slot = static_cast<uint16_t>(mark | std::min(before + 1, kCountMask));
  repeated_[words_ % kRuns] = before >= 2;
}

}  // namespace reckon::reasoning
