// What a router has to tell the others, until it is collected: where prompts went, and who holds stored responses.
// It holds only hashes. What does not fit is dropped, which costs a cache hit or a search. Safe from many threads.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/block.h"
#include "base/ids.h"

namespace reckon::cluster {

class PeerOutbox {
 public:
  struct Item {
    TenantId tenant;
    uint64_t replica;  // Its identity.
    std::vector<Block> blocks;
  };

  explicit PeerOutbox(size_t most_bytes) : most_bytes_(most_bytes) {}

  void set_open(bool is_open) { is_open_ = is_open; }
  void post(TenantId tenant, uint64_t replica, std::span<const Block> blocks);
  std::string collect();

  // As far as the bytes make sense.
  static std::vector<Item> read(std::string_view bytes);

 private:
  size_t most_bytes_;
  std::atomic<bool> is_open_ = false;
  std::mutex mutex_;
  std::string bytes_;
};

}  // namespace reckon::cluster
