// The `auto` policy: what sending a request to a replica would cost it and everyone else there, in seconds.
#pragma once

#include "config/scheduling.h"
#include "schedule/replica.h"

namespace reckon::schedule {

struct Option {
  ReplicaId id;
  Replica* replica;
  PrefixIndex::Match match{};
  double work = 0;  // On this request's prompt.
  double cost = 0;
  double harm = 0;  // How many more running requests are expected to miss their target.
};

struct Conditions {
  const config::Scheduling& settings;
  const std::array<OutputLengths, 2>& lengths;  // Without thinking, and with it.
  double now;
  double waited;
  // How many recent prompts left the cache at the block where this one does, and of how many.
  double forks;
  double recent_prompts;
  std::optional<ReplicaId> home;  // Of its session, or the one that all routers agree on.
};

// Fills in the options' work and cost, as far as it takes to find the cheapest, and returns that one.
Option& cheapest(const Demand& demand, std::span<Option> options, const Conditions& conditions);

// Whether a little later is likely to be better than this option now.
bool is_worth_holding(const Option& best, std::span<const Option> options, const Conditions& conditions);
// Held requests are tried in the order of this.
double urgency(double work, double waited);

// From 0 while it has room, to 1 when it is about to miss the targets.
double saturation_of(const Replica& replica, const config::Scheduling& settings);

}  // namespace reckon::schedule
