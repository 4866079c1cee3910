// Keeps one tenant from crowding out the others. Times are in seconds.
//
// Waiting tenants are served in the order of the tokens that they have had, by weight. That alone would leave a quiet
// tenant behind the prompts that a busy one has already sent, so some ranks are also kept clear for quiet tenants.
// Requests of low priority are kept off enough ranks for all the others.
#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>

#include "schedule/cost.h"

namespace reckon::schedule {

class Fairness {
 public:
  // The other functions are for a tenant with a request that has arrived and not ended.
  void arrived(const Demand& demand, double now);
  void placed(const Demand& demand, double fresh_tokens, double time);
  void generated(ShareId id, double tokens);
  void ended(ShareId id);
  void set_waiting(ShareId id, int change);

  [[nodiscard]] double served(ShareId id) const { return shares_.at(id).served; }
  [[nodiscard]] size_t waiting(ShareId id) const { return shares_.at(id).waiting; }

  // Takes out the options that the tenant may not use now, which may be all.
  void restrict(ShareId id, std::vector<Option>& options, const config::Scheduling& settings, double now);

 private:
  struct Share {
    double weight = 1;
    double served = 0;
    size_t open = 0;  // Waiting or running.
    size_t waiting = 0;
    double last_seen = 0;
    double usage = 0;  // Ranks' worth, lately.
    double crowding_until = -1;
    std::optional<std::list<ShareId>::iterator> arrival;  // Its place in `recent_`.
  };

  // Tenants' weights and usage in sum. The weights are in millionths, so that taking one out leaves no remainder.
  struct Total {
    void add(const Share& share, int sign);
    int count = 0;
    int64_t weight = 0;
    double usage = 0;
  };

  void expire(double now);
  void drop_if_inactive(ShareId id);
  Total& total_of(ShareId id) { return priority_of(id) == config::Priority::kLow ? low_total_ : total_; }
  void restrict_low(std::vector<Option>& options, const config::Scheduling& settings) const;

  // Only active tenants have a share: those with an open request or a recent one. No request walks them all.
  std::unordered_map<ShareId, Share> shares_;
  Total total_;  // Of all but low priority.
  Total low_total_;
  std::list<ShareId> recent_;  // In the order of their last arrivals.
  std::unordered_set<ShareId> crowding_;
  double virtual_time_ = 0;
};

}  // namespace reckon::schedule
