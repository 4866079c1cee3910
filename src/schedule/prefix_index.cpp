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
    return is_alive(slot.entry) && block.end <= entries_[slot.entry - first_entry_].kept_until ? slot.entry : 0;
  }
  return 0;
}

PrefixIndex::Match PrefixIndex::match(std::span<const Block> blocks, size_t guess) const {
  Match found;
  size_t absent = blocks.size();
  const auto probe = [&](size_t index) {
    if (index < found.blocks || index >= absent) return;
    if (const uint32_t entry = holder_of(blocks[index])) {
      found = {index + 1, entry};
    } else {
      absent = index;
    }
  };
  probe(guess);
  probe(guess - 1);
  probe(0);
  while (found.blocks < absent) probe((found.blocks + absent) / 2);
  if (found.entry != 0) found.scale = entries_[found.entry - first_entry_].scale;
  return found;
}

// The slot that has the tag, or else the one that was used longest ago.
PrefixIndex::Slot& PrefixIndex::slot_for(uint32_t tag) {
  std::array<Slot, 8>& slots = buckets_[tag & (buckets_.size() - 1)].slots;
  Slot* oldest = slots.data();
  for (Slot& slot : slots) {
    if (slot.tag == tag) return slot;
    oldest = slot.entry < oldest->entry ? &slot : oldest;
  }
  return *oldest;
}

uint32_t PrefixIndex::insert(std::span<const Block> blocks, TenantId tenant, double now) {
  if (blocks.empty()) return 0;
  if (first_entry_ > UINT32_MAX / 2) *this = PrefixIndex(capacity_);
  const uint32_t entry = first_entry_ + static_cast<uint32_t>(entries_.size());
  for (const Block& block : blocks) prefetch(block);
  uint32_t begin = 0;
  for (const Block& block : blocks) {
    const uint32_t size = block.end - std::exchange(begin, block.end);
    Slot& slot = slot_for(static_cast<uint32_t>(block.hash));
    if (slot.tag == static_cast<uint32_t>(block.hash) && is_alive(slot.entry)) {
      Entry& earlier = entries_[slot.entry - first_entry_];
      const uint32_t moved = block.end <= earlier.kept_until ? std::min(earlier.owned, size) : 0;
      earlier.owned -= moved;
      tokens_ -= moved;
    }
    slot = {static_cast<uint32_t>(block.hash), entry};
  }
  entries_.push_back({begin, begin, begin, tenant, now});
  tokens_ += begin;
  trim();
  return entry;
}

void PrefixIndex::shorten(Entry& entry, size_t tokens) {
  const auto lost = static_cast<uint32_t>(std::min<size_t>(tokens, entry.owned));
  entry.kept_until = lost == entry.owned ? 0 : entry.kept_until - lost;
  entry.owned -= lost;
  tokens_ -= lost;
}

void PrefixIndex::drop_before(uint32_t entry) {
  for (; !entries_.empty() && first_entry_ < entry; ++first_entry_) {
    tokens_ -= entries_.front().owned;
    entries_.pop_front();
  }
}

// An engine drops a prompt's last blocks first.
void PrefixIndex::trim() {
  while (!entries_.empty()) {
    shorten(entries_.front(), tokens_ - std::min(tokens_, capacity_));
    if (entries_.front().owned > 0 && entries_.size() <= kMostVisits) return;
    drop_before(first_entry_ + 1);
  }
}

void PrefixIndex::set_capacity(size_t tokens) {
  capacity_ = tokens;
  trim();
  const size_t wanted = std::clamp(std::bit_ceil(tokens / kTokensPerBucket), kFewestBuckets, kMostBuckets);
  if (wanted <= buckets_.size()) return;
  for (const Bucket& bucket : std::exchange(buckets_, std::vector<Bucket>(wanted))) {
    for (const Slot& slot : bucket.slots) {
      if (is_alive(slot.entry)) slot_for(slot.tag) = slot;
    }
  }
}

void PrefixIndex::set_scale(uint32_t entry, float scale) {
  if (is_alive(entry)) entries_[entry - first_entry_].scale = scale;
}

void PrefixIndex::evicted(uint32_t entry, double kept_share) {
  if (!is_alive(entry)) return;
  drop_before(entry);
  Entry& own = entries_.front();
  shorten(own, own.kept_until - std::min(own.kept_until, static_cast<uint32_t>(kept_share * own.length)));
  trim();
}

void PrefixIndex::forget(TenantId tenant) {
  for (Entry& entry : entries_) {
    if (entry.tenant == tenant) shorten(entry, entry.owned);
  }
  trim();
}

size_t PrefixIndex::tokens_since(uint32_t entry) const {
  size_t sum = 0;
  for (; is_alive(entry); ++entry) sum += entries_[entry - first_entry_].owned;
  return sum;
}

}  // namespace reckon::schedule
