// Recorded requests, as lengths and the ids of their prompts' blocks.
#pragma once

#include <string>
#include <vector>

#include "base/block.h"

namespace reckon::sim {

struct TracedRequest {
  double time;  // Its arrival, or in a session the pause before it.
  uint32_t prompt;
  uint32_t output;
  std::vector<uint32_t> ids;
};

// Either arrivals that come whatever the fleet does, or sessions whose users wait for each reply.
struct Trace {
  size_t block_tokens = 512;
  std::vector<TracedRequest> arrivals;
  std::vector<std::vector<TracedRequest>> sessions;
  bool has_coarse_clock = false;

  [[nodiscard]] bool is_closed_loop() const { return !sessions.empty(); }
};

// Mooncake's format or WEKA's. Throws a Failure.
Trace read_trace(const std::string& path);

// The ids mean the same only within one `scope`. The first `shared` of them stand for the system prompt `shared_scope`.
std::vector<Block> blocks_of(const TracedRequest& request, size_t block_tokens, uint64_t scope, size_t shared = 0,
                             uint64_t shared_scope = 0);

}  // namespace reckon::sim
