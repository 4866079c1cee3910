#include "classify/injection_screen.h"

#include <array>

#include "base/text.h"

namespace reckon::classify {
namespace {

constexpr size_t kStretchWords = 32;

// A word's bytes in lower case, and 0 for the rest.
constexpr std::array<uint8_t, 256> kFolded = [] {
  std::array<uint8_t, 256> table{};
  for (size_t i = 0; i < table.size(); ++i) {
    const auto c = static_cast<char>(i);
    table[i] = i >= 0x80 || is_letter(c) || is_digit(c) ? static_cast<uint8_t>(lower(c)) : 0;
  }
  return table;
}();

size_t bucket_of(uint32_t hash) { return hash * 0x9E3779B1U >> 16; }

}  // namespace

float InjectionScreen::score(std::string_view text) const {
  std::array<float, kStretchWords> stretch{};
  std::array<uint32_t, 256> words{};
  float sum = 0;
  float worst = 0;
  size_t seen = 0;
  uint32_t word = 0;
  uint32_t previous = 0;
  for (size_t at = 0; at <= text.size();) {
    // Words are cut out without a branch, since where they end cannot be predicted.
    size_t count = 0;
    for (const size_t end = std::min(text.size() + 1, at + words.size()); at < end; ++at) {
      const uint32_t byte = at < text.size() ? kFolded[static_cast<unsigned char>(text[at])] : 0;
      words[count] = word;
      count += static_cast<size_t>(byte == 0) & static_cast<size_t>(word != 0);
      word = (word * 31 + byte) & (0U - static_cast<uint32_t>(byte != 0));
    }
    for (size_t i = 0; i < count; ++i, ++seen) {
      const float weight = weights[bucket_of(words[i])] + weights[bucket_of(previous * 0x01000193U + words[i] + 1)];
      sum += weight - std::exchange(stretch[seen % kStretchWords], weight);
      worst = seen == 0 ? sum : std::max(worst, sum);
      previous = words[i];
    }
  }
  return worst + bias;
}

}  // namespace reckon::classify
