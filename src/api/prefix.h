// What decides whether a replica can reuse its cache for a request, as a chain of hashes. It needs no tokenizer.
#pragma once

#include "api/view.h"
#include "base/block.h"

namespace reckon::api {

struct Prefix {
  static constexpr size_t kMostBlocks = 4096;

  std::vector<Block> blocks;  // Cut at every kilobyte of a message, and at its end.
  uint64_t opening = 0;       // Up to the end of the user's first message.
  uint64_t head = 0;          // The same, or the first kilobyte if that is shorter.
  bool is_later_turn = false;
};

// `seed` stands for the tenant, the model and whatever else keeps caches apart.
Prefix read_prefix(const Route& route, json::Value body, uint64_t seed);

// The session that the client names in its body, or "".
std::string_view session_field(json::Value body);

}  // namespace reckon::api
