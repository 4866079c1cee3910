// What the reasoning decision remembers between requests. Safe to use from many threads.
#pragma once

#include "base/lru.h"
#include "reasoning/choice.h"
#include "reasoning/loop/outbox.h"
#include "reasoning/loop/registry.h"
#include "reasoning/thinking_cost_stats.h"

namespace reckon::reasoning {

// What was decided for a conversation's question.
struct EarlierDecision {
  std::string model;
  Choice choice;
  uint64_t conversation = 0;
};

struct Memory {
  static constexpr size_t kMostDecisions = 100'000;

  void forget(TenantId tenant) {
    costs.forget(tenant);
    decisions.forget(tenant);
    loops.forget(tenant);
    grades.forget(tenant);
    ++forgettings;
  }

  ThinkingCostStats costs;
  TenantLru<EarlierDecision> decisions{kMostDecisions};
  LoopRegistry loops;
  ComparisonOutbox comparisons;
  // By request id. It is null for a request that will not be compared.
  TenantLru<std::shared_ptr<PendingGrade>> grades{kMostDecisions};
  std::atomic<uint64_t> forgettings = 0;
};

}  // namespace reckon::reasoning
