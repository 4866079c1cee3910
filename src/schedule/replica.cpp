#include "schedule/replica.h"

#include <utility>

namespace reckon::schedule {

void Replica::configure(uint64_t identity, size_t cache_tokens) {
  identity_ = identity;
  cache_tokens_ = cache_tokens;
  set_rank_count(std::max<size_t>(current_.size(), 1));
}

void Replica::set_rank_count(size_t count) {
  if (all_.size() < count) all_.resize(count);
  current_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    current_[i] = &all_[i];
    all_[i].identity = identity_ + i;
    all_[i].warming_since = all_[0].warming_since;
    all_[i].set_cache_size(cache_tokens_);
  }
}

void Replica::set_admin_state(AdminState state, Instant now) {
  if (std::exchange(admin_state_, state) == AdminState::kOpen) closed_since_ = now;
}

void Replica::take_gauges(std::vector<Gauges> ranks, double now) {
  if (ranks.size() != current_.size()) set_rank_count(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) {
    all_[i].advance(now);
    all_[i].take_gauges(std::move(ranks[i]));
  }
}

void Replica::forget(TenantId tenant) {
  for (Rank& rank : all_) rank.index().forget(tenant);
}

size_t Replica::in_flight() const {
  size_t count = 0;
  for (const Rank& rank : all_) count += rank.in_flight();
  return count;
}

}  // namespace reckon::schedule
