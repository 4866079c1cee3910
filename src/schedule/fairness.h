// Keeps one tenant from crowding out the others. Times are in seconds.
//
// Waiting tenants are served in the order of the tokens that they have had, by weight. That alone would leave a quiet
// tenant behind the prompts that a busy one has already sent, so some replicas are also kept clear for quiet tenants.
#pragma once

#include <map>

#include "schedule/cost.h"

namespace reckon::schedule {

class Fairness {
 public:
  void arrived(const Demand& demand, double now);
  void placed(const Demand& demand, double fresh_tokens, double time);
  void generated(TenantId tenant, double tokens);
  void ended(TenantId tenant) { --shares_[tenant].open; }
  void set_waiting(TenantId tenant, int change);

  [[nodiscard]] double served(TenantId tenant) { return shares_[tenant].served; }
  [[nodiscard]] size_t waiting(TenantId tenant) { return shares_[tenant].waiting; }

  // Takes out the options that the tenant may not use now, which may be all.
  void restrict(TenantId tenant, std::vector<Option>& options, const config::Scheduling& settings, double now);

 private:
  struct Share {
    double weight = 1;
    double served = 0;
    size_t open = 0;  // Waiting or running.
    size_t waiting = 0;
    double last_seen = 0;
    double usage = 0;  // Replicas' worth, lately.
    double crowding_until = -1;
  };

  std::map<TenantId, Share> shares_;
  double virtual_time_ = 0;
};

}  // namespace reckon::schedule
