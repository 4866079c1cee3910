// The policies: each chooses among the replicas that may take a request.
#pragma once

#include "base/lru.h"
#include "schedule/cost.h"

namespace reckon::schedule {

class Picker {
 public:
  struct Pick {
    Option* option;
    Reason reason;
    bool is_worth_holding = false;
    uint64_t fork = 0;  // The last block that any of them has.
    bool keeps_session = false;
  };

  Pick pick(const config::Scheduling& settings, const Demand& demand, std::span<Option> options, double now,
            double waited);
  void remember(const Demand& demand, const Pick& pick);

  void learn_length(bool thinks, double tokens) { lengths_[thinks ? 1 : 0].learn(tokens); }
  void fade(double factor);
  void forget(TenantId tenant) { sessions_.forget(tenant); }

 private:
  static constexpr size_t kRememberedSessions = 200'000;
  static constexpr size_t kForkCounters = 4096;

  struct Fork {
    uint64_t block = 0;
    double count = 0;
  };

  std::array<OutputLengths, 2> lengths_{OutputLengths(250), OutputLengths(1500)};
  std::vector<Fork> forks_{kForkCounters};
  double recent_prompts_ = 0;
  TenantLru<ReplicaId> sessions_{kRememberedSessions};
};

}  // namespace reckon::schedule
