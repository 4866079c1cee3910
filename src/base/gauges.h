#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace reckon {

// What a replica's own metrics say of one of its ranks. A 0 is unknown or none.
struct Gauges {
  size_t running = 0;
  size_t waiting = 0;
  double occupancy = 0;  // The share of its cache that running requests hold.
  size_t cache_tokens = 0;
  size_t block_tokens = 0;
  std::vector<uint64_t> adapters;  // The hashes of their names.
  bool is_asleep = false;          // It accepts requests and does not run them.
  bool has_dropped_cache = false;  // Sleep does that, unless it is only a pause.
  double start_time = 0;           // Of its process, in seconds since 1970.
  double prompt_tokens = 0;        // Since then.
  uint32_t label = 0;              // The rank's number among those of all nodes.
};

}  // namespace reckon
