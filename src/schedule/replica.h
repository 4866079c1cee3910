// The Scheduler's picture of one server. Its ranks share its health, and each has its own cache and load.
#pragma once

#include <deque>

#include "schedule/rank.h"

namespace reckon::schedule {

enum class AdminState : uint8_t { kOpen, kDrained, kQuarantined };

class Replica {
 public:
  // Set by the Scheduler.
  bool healthy = true;
  Instant down_since;
  bool asleep = false;
  bool retired = false;
  size_t failures = 0;
  Instant ejected_until;

  // `identity` is the same on every router. The cache's size is for each rank, until its metrics give one.
  void configure(uint64_t identity, size_t cache_tokens);
  void set_admin_state(AdminState state, Instant now);
  // One for each rank, which is also how their number is learnt.
  void take_gauges(std::vector<Gauges> ranks, double now);
  void forget(TenantId tenant);

  [[nodiscard]] AdminState admin_state() const { return admin_state_; }
  [[nodiscard]] Instant closed_since() const { return closed_since_; }  // By a drain or a quarantine.
  [[nodiscard]] bool is_available(Instant now) const {
    return healthy && !asleep && !retired && admin_state_ == AdminState::kOpen && now >= ejected_until;
  }
  [[nodiscard]] size_t in_flight() const;

  [[nodiscard]] std::span<Rank* const> ranks() { return {current_.data(), current_.size()}; }
  [[nodiscard]] std::span<const Rank* const> ranks() const { return {current_.data(), current_.size()}; }

 private:
  void set_rank_count(size_t count);

  uint64_t identity_ = 0;
  size_t cache_tokens_ = 0;
  AdminState admin_state_ = AdminState::kOpen;
  Instant closed_since_;
  std::deque<Rank> all_;  // A rank that the server has lost stays here, since requests may still be counted on it.
  std::vector<Rank*> current_;
};

}  // namespace reckon::schedule
