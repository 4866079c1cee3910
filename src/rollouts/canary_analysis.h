// Compares each rollout's canary with the rest of the traffic. Safe to use from many threads.
#pragma once

#include <mutex>

#include "base/sample.h"
#include "config/rollouts.h"
#include "decision/decision.h"

namespace reckon::rollouts {

// A conversation stays on its side, and a higher weight only adds conversations.
bool is_in_canary(const config::Rollout& rollout, double weight, uint64_t conversation);

class CanaryAnalysis {
 public:
  struct Side {
    Sample errors;  // 1 for a request that failed or had to be tried again.
    Sample latency;
    Sample hit_rate;
  };
  using Sides = std::array<Side, 2>;  // The rest, and the canary.

  // Returns what has got worse, if the rollout should be rolled back.
  std::optional<std::string_view> record(const config::Rollout& rollout, bool is_canary, const Decision& decision);
  Sides sides(const config::Rollout& rollout);
  void restart(const config::Rollout& rollout);

 private:
  std::mutex mutex_;
  std::map<std::string, std::pair<std::string, Sides>> by_name_;  // With the key that they are of.
};

}  // namespace reckon::rollouts
