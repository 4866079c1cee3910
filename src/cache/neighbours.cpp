#include "cache/neighbours.h"

#include <algorithm>
#include <cmath>

namespace reckon::cache {
namespace {

// At a cosine of 0.8 a sign differs with probability 0.205. These are about three standard deviations above that.
constexpr uint64_t kMostOfFirst128 = 40;
constexpr uint64_t kMostOfAll384 = 102;
constexpr size_t kMostCosines = 256;

// The number of bits that are set in two words. The baseline x86-64 has no instruction for it.
uint64_t count_bits(uint64_t a, uint64_t b) {
  const auto in_nibbles = [](uint64_t x) {
    x -= x >> 1 & 0x5555555555555555;
    return (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  };
  const uint64_t sums = in_nibbles(a) + in_nibbles(b);
  return ((sums & 0x0F0F0F0F0F0F0F0F) + (sums >> 4 & 0x0F0F0F0F0F0F0F0F)) * 0x0101010101010101 >> 56;
}

float cosine_of(std::span<const int8_t> a, std::span<const int8_t> b) {
  if (a.size() != b.size()) return 0;
  int32_t ab = 0;
  int32_t aa = 0;
  int32_t bb = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    ab += a[i] * b[i];
    aa += a[i] * a[i];
    bb += b[i] * b[i];
  }
  return static_cast<float>(ab / std::sqrt(std::max(1.0, static_cast<double>(aa) * bb)));
}

}  // namespace

std::vector<int8_t> quantized(std::span<const float> embedding) {
  float largest = 1e-9F;
  for (const float value : embedding) largest = std::max(largest, std::abs(value));
  std::vector<int8_t> values(embedding.size());
  std::ranges::transform(embedding, values.begin(),
                         [&](float value) { return static_cast<int8_t>(std::lround(value * 127 / largest)); });
  return values;
}

Neighbours::Signs Neighbours::signs_of(std::span<const int8_t> embedding) {
  Signs signs{};
  for (size_t i = 0; i < std::min(embedding.size(), 64 * signs.size()); ++i)
    signs[i / 64] |= static_cast<uint64_t>(embedding[i] > 0) << i % 64;
  return signs;
}

void Neighbours::add(EntryPtr entry) {
  const std::lock_guard lock(mutex_);
  places_[entry.get()] = entries_.size();
  signs_.push_back(signs_of(entry->embedding));
  entries_.push_back(std::move(entry));
}

void Neighbours::remove(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  const size_t place = places_.at(&entry);
  places_[entries_.back().get()] = place;
  places_.erase(&entry);
  std::swap(signs_[place], signs_.back());
  std::swap(entries_[place], entries_.back());
  signs_.pop_back();
  entries_.pop_back();
}

bool Neighbours::empty() const {
  const std::lock_guard lock(mutex_);
  return entries_.empty();
}

std::vector<Neighbours::Found> Neighbours::nearest(std::span<const int8_t> embedding, size_t most) const {
  const Signs own = signs_of(embedding);
  std::vector<Found> found;
  {
    const std::lock_guard lock(mutex_);
    std::vector<std::pair<uint64_t, size_t>> near;
    for (size_t i = 0; i < signs_.size(); ++i) {
      const auto differing = [&](size_t word) {
        return count_bits(own[word] ^ signs_[i][word], own[word + 1] ^ signs_[i][word + 1]);
      };
      const uint64_t first = differing(0);
      if (first > kMostOfFirst128) continue;
      if (const uint64_t all = first + differing(2) + differing(4); all <= kMostOfAll384) near.emplace_back(all, i);
    }
    if (near.size() > kMostCosines) {
      std::ranges::nth_element(near, near.begin() + kMostCosines);
      near.resize(kMostCosines);
    }
    for (const auto& [distance, i] : near) found.push_back({entries_[i], 0});
  }
  for (Found& one : found) one.cosine = cosine_of(embedding, one.entry->embedding);
  std::erase_if(found, [](const Found& one) { return one.cosine < kLeastCosine; });
  std::ranges::sort(found, std::greater(), &Found::cosine);
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace reckon::cache
