#include "fleet/kv_mirror.h"

#include <algorithm>

namespace reckon::fleet {
namespace {

uint64_t next_key(uint64_t key, std::span<const uint32_t> tokens) {
  return hash64({reinterpret_cast<const char*>(tokens.data()), tokens.size_bytes()}, key);
}

}  // namespace

void KvMirror::clear() {
  handles_.clear();
  keys_.clear();
  watches_.clear();
  group_.reset();
}

bool KvMirror::follows(const KvEvent& event) {
  if (!group_ && event.is_full_attention) group_ = event.group;
  return event.kind == KvEvent::Kind::kCleared || event.group == group_;
}

// An engine can store one hash twice, and then removes it twice.
bool KvMirror::apply(const KvEvent& event) {
  if (event.kind == KvEvent::Kind::kCleared) clear();
  if (event.kind != KvEvent::Kind::kStored) {
    for (const uint64_t hash : event.hashes) {
      const auto handle = handles_.find(hash);
      if (handle == handles_.end() || --handle->second.references > 0) continue;
      if (--keys_[handle->second.key] == 0) keys_.erase(handle->second.key);
      handles_.erase(handle);
    }
    return true;
  }
  const auto parent = event.parent ? handles_.find(*event.parent) : handles_.end();
  if (event.block_size == 0 || event.tokens.size() / event.block_size != event.hashes.size() ||
      (event.parent && parent == handles_.end()) || handles_.size() + event.hashes.size() > kMostBlocks) {
    return false;
  }
  block_size_ = event.block_size;
  uint64_t key = event.parent ? parent->second.key : root(event.adapter, event.salt);
  for (size_t i = 0; i < event.hashes.size(); ++i) {
    key = next_key(key, std::span(event.tokens).subspan(i * block_size_, block_size_));
    const auto [handle, is_new] = handles_.try_emplace(event.hashes[i], Handle{key, 0});
    ++handle->second.references;
    if (is_new) ++keys_[key];
  }
  return true;
}

void KvMirror::watch(uint32_t entry, std::string_view adapter, std::string_view salt,
                     std::span<const uint32_t> tokens) {
  const size_t blocks = block_size_ > 0 ? tokens.size() / block_size_ : 0;
  if (blocks == 0) return;
  Watch watch{entry};
  uint64_t key = root(adapter, salt);
  for (size_t i = 0; i < blocks; ++i) {
    key = next_key(key, tokens.subspan(i * block_size_, block_size_));
    if ((i + 1) * kKeysPerWatch / blocks > i * kKeysPerWatch / blocks) watch.keys.push_back(key);
  }
  if (watches_.size() == kMostWatches) {  // Every other one goes, so that the rest still span the whole cache.
    size_t index = 0;
    std::erase_if(watches_, [&](const Watch& /*watch*/) { return index++ % 2 == 1; });
  }
  watches_.insert(std::ranges::upper_bound(watches_, entry, {}, &Watch::entry), std::move(watch));
}

std::vector<KvMirror::Loss> KvMirror::take_losses() {
  std::vector<Loss> losses;
  for (Watch& watch : watches_) {
    if (watch.seen == watch.keys.size() && keys_.contains(watch.keys.back())) continue;
    const auto present = static_cast<size_t>(
        std::ranges::partition_point(watch.keys, [&](uint64_t key) { return keys_.contains(key); }) -
        watch.keys.begin());
    has_matched_ = has_matched_ || present > 0;
    if (present < watch.seen)
      losses.push_back({watch.entry, static_cast<double>(present) / static_cast<double>(watch.keys.size())});
    watch.seen = present;
  }
  while (!losses.empty() && watches_.front().entry < losses.back().entry) watches_.pop_front();
  return losses;
}

}  // namespace reckon::fleet
