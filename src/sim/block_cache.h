// A pool of KV blocks. Those that no request holds stay cached, and the least recently used is given out next.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <vector>

#include "base/block.h"

namespace reckon::sim {

class BlockCache {
 public:
  explicit BlockCache(size_t capacity) : capacity_(capacity), nodes_(1) {}

  [[nodiscard]] size_t match(std::span<const Block> blocks) const;
  // Takes these blocks and `unnamed` more, or nothing if there is no room.
  bool acquire(std::span<const Block> blocks, size_t unnamed);
  void release(std::span<const Block> blocks, size_t unnamed);  // The last block is the first to go.

  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] size_t held() const { return held_; }

 private:
  // Node 0 joins the two ends of the list of idle blocks.
  struct Node {
    uint64_t hash = 0;
    uint32_t holders = 0;
    uint32_t older = 0;
    uint32_t newer = 0;
  };

  void unlink(uint32_t index);

  size_t capacity_;
  size_t held_ = 0;
  size_t idle_ = 0;
  std::vector<Node> nodes_;
  std::vector<uint32_t> spare_;
  boost::unordered_flat_map<uint64_t, uint32_t> places_;
};

}  // namespace reckon::sim
