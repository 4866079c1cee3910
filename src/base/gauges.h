#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace reckon {

// What a replica's own metrics say. A 0 is unknown or none.
struct Gauges {
  size_t running = 0;
  size_t waiting = 0;
  double occupancy = 0;  // The share of its cache that running requests hold.
  size_t cache_tokens = 0;
  size_t block_tokens = 0;
  std::vector<uint64_t> adapters;  // The hashes of their names.
};

}  // namespace reckon
