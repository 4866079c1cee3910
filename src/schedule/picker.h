// The policies: each chooses among the ranks that may take a request.
#pragma once

#include <unordered_map>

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

  // `prefills` are the ranks that could read the prompt for the one that is picked.
  Pick pick(const config::Scheduling& settings, const Demand& demand, std::span<Option> options,
            std::span<Option> prefills, double now, double waited);
  void remember(const Demand& demand, const Pick& pick);

  // Of the demand's model, and with thinking if it thinks.
  const std::shared_ptr<OutputLengths>& lengths_of(const Demand& demand) {
    return lengths_of(demand.model)[demand.thinks ? 1 : 0];
  }
  void fade(double factor);
  void forget(TenantId tenant) { sessions_.forget(tenant); }

 private:
  static constexpr size_t kRememberedSessions = 200'000;
  static constexpr size_t kRememberedModels = 4096;
  static constexpr size_t kForkCounters = 4096;

  struct Fork {
    uint64_t block = 0;
    double count = 0;
  };
  using Lengths = std::array<std::shared_ptr<OutputLengths>, 2>;

  const Lengths& lengths_of(uint64_t model);
  Pick pick_by_cost(const Demand& demand, std::span<Option> options, Conditions conditions);

  std::unordered_map<uint64_t, Lengths> lengths_;
  std::vector<Fork> forks_{kForkCounters};
  double recent_prompts_ = 0;
  TenantLru<RankId> sessions_{kRememberedSessions};
};

}  // namespace reckon::schedule
