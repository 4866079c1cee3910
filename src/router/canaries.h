// Which side of each rollout one request is on, and what that changes for it.
#pragma once

#include "router/router.h"

namespace reckon::router {

// The rollout's weight as operators have left it.
double weight_of(const config::Rollout& rollout, const store::Orders& orders);

class Canaries {
 public:
  // The configuration must outlast it.
  Canaries(Router& router, const config::Config& config, uint64_t conversation);

  // Each of these two also notes the rollouts that concern the request.
  std::string_view prompt_text(const std::string& name, Decision& decision);
  void steer(schedule::Demand& demand, const fleet::Model& model, Decision& decision);

  // Rolls back what has clearly got worse.
  void judge(const Decision& decision) const;

 private:
  struct Side {
    const config::Rollout* rollout;
    bool is_canary;
    bool concerns = false;
  };

  static void note(Side& side, Decision& decision);

  Router& router_;
  const config::Config& config_;
  std::vector<Side> sides_;
};

}  // namespace reckon::router
