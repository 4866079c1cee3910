// The entries of one partition, searched by their embeddings. Safe to use from many threads.
//
// A search scans only the signs of each embedding, since vectors at a small angle agree in most of them. It computes
// the cosine for the few that are left.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <unordered_map>

#include "cache/entry.h"

namespace reckon::cache {

std::vector<int8_t> quantized(std::span<const float> embedding);

class Neighbours {
 public:
  static constexpr float kLeastCosine = 0.8F;

  struct Found {
    EntryPtr entry;
    float cosine;
  };

  void add(EntryPtr entry);
  void remove(const Entry& entry);
  [[nodiscard]] bool empty() const;

  // The nearest first. Few that are barely above kLeastCosine may be missed.
  [[nodiscard]] std::vector<Found> nearest(std::span<const int8_t> embedding, size_t most) const;

 private:
  using Signs = std::array<uint64_t, 6>;
  static Signs signs_of(std::span<const int8_t> embedding);

  mutable std::mutex mutex_;
  std::vector<Signs> signs_;
  std::vector<EntryPtr> entries_;
  std::unordered_map<const Entry*, size_t> places_;
};

}  // namespace reckon::cache
