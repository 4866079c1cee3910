// What one replica has probably cached: the prompts that it was sent, less what its LRU cache has since had to drop.
//
// Each prompt is an entry, and each block belongs to the last entry that had it. Dropping the oldest entry drops its
// blocks without touching them. A block is never older than the ones after it, so a match can be found by bisection.
#pragma once

#include <array>
#include <deque>
#include <span>

#include "schedule/demand.h"

namespace reckon::schedule {

class PrefixIndex {
 public:
  struct Match {
    size_t blocks = 0;
    uint32_t entry = 0;
    float scale = 0;  // Real tokens per estimated one, if that entry's reply said.
  };

  explicit PrefixIndex(size_t capacity) { set_capacity(capacity); }

  // `guess` is tried first, since many replicas hold the same part of a prompt.
  [[nodiscard]] Match match(std::span<const Block> blocks, size_t guess = 0) const;
  void prefetch(const Block& block) const { __builtin_prefetch(&bucket_of(block.hash)); }
  uint32_t insert(std::span<const Block> blocks, TenantId tenant, double now);

  void set_capacity(size_t tokens);
  void set_scale(uint32_t entry, float scale);
  // Only this share of the entry's prompt is left, and so nothing that is older.
  void evicted(uint32_t entry, double kept_share);
  void forget(TenantId tenant);
  void clear() { drop_before(first_entry_ + static_cast<uint32_t>(entries_.size())); }

  [[nodiscard]] size_t tokens() const { return tokens_; }
  [[nodiscard]] size_t tokens_since(uint32_t entry) const;
  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] double oldest_time() const { return entries_.empty() ? 0 : entries_.front().time; }
  [[nodiscard]] size_t bytes() const { return buckets_.size() * sizeof(Bucket) + entries_.size() * sizeof(Entry); }

 private:
  struct Slot {
    uint32_t tag = 0;
    uint32_t entry = 0;
  };
  struct alignas(64) Bucket {
    std::array<Slot, 8> slots;
  };
  struct Entry {
    uint32_t owned;  // Tokens.
    uint32_t kept_until;
    uint32_t length;
    TenantId tenant;
    double time;
    float scale = 0;
  };

  [[nodiscard]] const Bucket& bucket_of(uint64_t hash) const { return buckets_[hash & (buckets_.size() - 1)]; }
  [[nodiscard]] bool is_alive(uint32_t entry) const { return entry - first_entry_ < entries_.size(); }
  [[nodiscard]] uint32_t holder_of(const Block& block) const;  // 0 if none.
  Slot& slot_for(uint32_t tag);
  void shorten(Entry& entry, size_t tokens);
  void drop_before(uint32_t entry);
  void trim();

  std::vector<Bucket> buckets_;
  std::deque<Entry> entries_;
  uint32_t first_entry_ = 1;
  size_t tokens_ = 0;
  size_t capacity_ = 0;
};

}  // namespace reckon::schedule
