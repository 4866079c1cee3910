#include "schedule/prefix_index.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace reckon::schedule {
namespace {

constexpr size_t kMostVisits = 16'384;
// Blocks are of up to 256 tokens, but those at the ends of messages are shorter.
constexpr size_t kTokensPerBucket = 320;
constexpr size_t kFewestBuckets = 512;
constexpr size_t kMostBuckets = 65'536;

}  // namespace

uint32_t PrefixIndex::holder_of(const Block& block) const {
  for (const Slot& slot : bucket_of(block.hash).slots) {
    if (slot.tag != static_cast<uint32_t>(block.hash)) continue;
    return is_alive(slot.visit) && block.end <= visits_[slot.visit - first_visit_].kept_until ? slot.visit : 0;
  }
  return 0;
}

PrefixIndex::Match PrefixIndex::match(std::span<const Block> blocks, size_t guess) const {
  Match found;
  size_t absent = blocks.size();
  const auto probe = [&](size_t index) {
    if (index < found.blocks || index >= absent) return;
    if (const uint32_t visit = holder_of(blocks[index])) {
      found = {index + 1, visit};
    } else {
      absent = index;
    }
  };
  probe(guess);
  probe(guess - 1);
  probe(0);
  while (found.blocks < absent) probe((found.blocks + absent) / 2);
  if (found.visit != 0) found.scale = visits_[found.visit - first_visit_].scale;
  return found;
}

// The slot that has the tag, or else the one that was used longest ago.
PrefixIndex::Slot& PrefixIndex::slot_for(uint32_t tag) {
  std::array<Slot, 8>& slots = buckets_[tag & (buckets_.size() - 1)].slots;
  Slot* oldest = slots.data();
  for (Slot& slot : slots) {
    if (slot.tag == tag) return slot;
    oldest = slot.visit < oldest->visit ? &slot : oldest;
  }
  return *oldest;
}

uint32_t PrefixIndex::insert(std::span<const Block> blocks, TenantId tenant, double now) {
  if (blocks.empty()) return 0;
  if (first_visit_ > UINT32_MAX / 2) *this = PrefixIndex(capacity_);
  const uint32_t visit = first_visit_ + static_cast<uint32_t>(visits_.size());
  for (const Block& block : blocks) prefetch(block);
  uint32_t begin = 0;
  for (const Block& block : blocks) {
    const uint32_t size = block.end - std::exchange(begin, block.end);
    Slot& slot = slot_for(static_cast<uint32_t>(block.hash));
    if (slot.tag == static_cast<uint32_t>(block.hash) && is_alive(slot.visit)) {
      Visit& earlier = visits_[slot.visit - first_visit_];
      const uint32_t moved = block.end <= earlier.kept_until ? std::min(earlier.owned, size) : 0;
      earlier.owned -= moved;
      tokens_ -= moved;
    }
    slot = {static_cast<uint32_t>(block.hash), visit};
  }
  visits_.push_back({begin, begin, begin, tenant, now});
  tokens_ += begin;
  trim();
  return visit;
}

void PrefixIndex::shorten(Visit& visit, size_t tokens) {
  const auto lost = static_cast<uint32_t>(std::min<size_t>(tokens, visit.owned));
  visit.kept_until = lost == visit.owned ? 0 : visit.kept_until - lost;
  visit.owned -= lost;
  tokens_ -= lost;
}

void PrefixIndex::drop_before(uint32_t visit) {
  for (; !visits_.empty() && first_visit_ < visit; ++first_visit_) {
    tokens_ -= visits_.front().owned;
    visits_.pop_front();
  }
}

// An engine drops a prompt's last blocks first.
void PrefixIndex::trim() {
  while (!visits_.empty()) {
    shorten(visits_.front(), tokens_ - std::min(tokens_, capacity_));
    if (visits_.front().owned > 0 && visits_.size() <= kMostVisits) return;
    drop_before(first_visit_ + 1);
  }
}

void PrefixIndex::set_capacity(size_t tokens) {
  capacity_ = tokens;
  trim();
  const size_t wanted = std::clamp(std::bit_ceil(tokens / kTokensPerBucket), kFewestBuckets, kMostBuckets);
  if (wanted <= buckets_.size()) return;
  for (const Bucket& bucket : std::exchange(buckets_, std::vector<Bucket>(wanted))) {
    for (const Slot& slot : bucket.slots) {
      if (is_alive(slot.visit)) slot_for(slot.tag) = slot;
    }
  }
}

void PrefixIndex::set_scale(uint32_t visit, float scale) {
  if (is_alive(visit)) visits_[visit - first_visit_].scale = scale;
}

void PrefixIndex::evicted(uint32_t visit, double kept_share) {
  if (!is_alive(visit)) return;
  drop_before(visit);
  Visit& own = visits_.front();
  shorten(own, own.kept_until - std::min(own.kept_until, static_cast<uint32_t>(kept_share * own.length)));
  trim();
}

void PrefixIndex::forget(TenantId tenant) {
  for (Visit& visit : visits_) {
    if (visit.tenant == tenant) shorten(visit, visit.owned);
  }
  trim();
}

size_t PrefixIndex::tokens_since(uint32_t visit) const {
  size_t sum = 0;
  for (; is_alive(visit); ++visit) sum += visits_[visit - first_visit_].owned;
  return sum;
}

}  // namespace reckon::schedule
