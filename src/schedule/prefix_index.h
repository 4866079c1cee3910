// What one replica has probably cached: the prompts that it was sent, less what its LRU cache has since had to drop.
//
// Each prompt is a visit, and each block belongs to the last visit that had it. Dropping the oldest visit drops its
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
    uint32_t visit = 0;
    float scale = 0;  // Real tokens per estimated one, if that visit's reply said.
  };

  explicit PrefixIndex(size_t capacity) { set_capacity(capacity); }

  // `guess` is tried first, since many replicas hold the same part of a prompt.
  [[nodiscard]] Match match(std::span<const Block> blocks, size_t guess = 0) const;
  void prefetch(const Block& block) const { __builtin_prefetch(&bucket_of(block.hash)); }
  uint32_t insert(std::span<const Block> blocks, TenantId tenant, double now);

  void set_capacity(size_t tokens);
  void set_scale(uint32_t visit, float scale);
  // Only this share of the visit's prompt is left, and so nothing that is older.
  void evicted(uint32_t visit, double kept_share);
  void forget(TenantId tenant);
  void clear() { drop_before(first_visit_ + static_cast<uint32_t>(visits_.size())); }

  [[nodiscard]] size_t tokens() const { return tokens_; }
  [[nodiscard]] size_t tokens_since(uint32_t visit) const;
  [[nodiscard]] size_t capacity() const { return capacity_; }
  [[nodiscard]] double oldest_time() const { return visits_.empty() ? 0 : visits_.front().time; }
  [[nodiscard]] size_t bytes() const { return buckets_.size() * sizeof(Bucket) + visits_.size() * sizeof(Visit); }

 private:
  struct Slot {
    uint32_t tag = 0;
    uint32_t visit = 0;
  };
  struct alignas(64) Bucket {
    std::array<Slot, 8> slots;
  };
  struct Visit {
    uint32_t owned;  // Tokens.
    uint32_t kept_until;
    uint32_t length;
    TenantId tenant;
    double time;
    float scale = 0;
  };

  [[nodiscard]] const Bucket& bucket_of(uint64_t hash) const { return buckets_[hash & (buckets_.size() - 1)]; }
  [[nodiscard]] bool is_alive(uint32_t visit) const { return visit - first_visit_ < visits_.size(); }
  [[nodiscard]] uint32_t holder_of(const Block& block) const;  // 0 if none.
  Slot& slot_for(uint32_t tag);
  void shorten(Visit& visit, size_t tokens);
  void drop_before(uint32_t visit);
  void trim();

  std::vector<Bucket> buckets_;
  std::deque<Visit> visits_;
  uint32_t first_visit_ = 1;
  size_t tokens_ = 0;
  size_t capacity_ = 0;
};

}  // namespace reckon::schedule
