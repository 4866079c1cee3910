#include "sim/block_cache.h"

#include <algorithm>

namespace reckon::sim {

// A block goes only after those that follow it, so the cached ones are always a prompt's first.
size_t BlockCache::match(std::span<const Block> blocks) const {
  if (blocks.empty() || !places_.contains(blocks[0].hash)) return 0;
  return static_cast<size_t>(
      std::ranges::partition_point(blocks, [&](const Block& block) { return places_.contains(block.hash); }) -
      blocks.begin());
}

void BlockCache::unlink(uint32_t index) {
  const Node& node = nodes_[index];
  nodes_[node.older].newer = node.newer;
  nodes_[node.newer].older = node.older;
  --idle_;
}

bool BlockCache::acquire(std::span<const Block> blocks, size_t unnamed) {
  if (held_ + blocks.size() + unnamed > capacity_) {
    const auto is_held = [&](const Block& block) {
      return places_.contains(block.hash) && nodes_[places_[block.hash]].holders > 0;
    };
    if (held_ + static_cast<size_t>(blocks.end() - std::ranges::partition_point(blocks, is_held)) + unnamed > capacity_)
      return false;
  }
  for (const Block& block : blocks) {
    const auto [place, is_new] =
        places_.try_emplace(block.hash, spare_.empty() ? static_cast<uint32_t>(nodes_.size()) : spare_.back());
    if (is_new) {
      spare_.empty() ? static_cast<void>(nodes_.emplace_back()) : spare_.pop_back();
      nodes_[place->second] = {block.hash};
    }
    if (nodes_[place->second].holders++ > 0) continue;
    if (!is_new) unlink(place->second);
    ++held_;
  }
  held_ += unnamed;
  while (held_ + idle_ > capacity_) {
    const uint32_t oldest = nodes_[0].newer;
    unlink(oldest);
    places_.erase(nodes_[oldest].hash);
    spare_.push_back(oldest);
  }
  return true;
}

void BlockCache::release(std::span<const Block> blocks, size_t unnamed) {
  held_ -= unnamed;
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
    const uint32_t index = places_.at(block->hash);
    if (--nodes_[index].holders > 0) continue;
    nodes_[index].older = nodes_[0].older;
    nodes_[index].newer = 0;
    nodes_[nodes_[0].older].newer = index;
    nodes_[0].older = index;
    --held_;
    ++idle_;
  }
}

}  // namespace reckon::sim
