// The `auto` policy: what sending a request to a rank would cost it and everyone else there, in seconds.
#pragma once

#include "config/scheduling.h"
#include "schedule/rank.h"

namespace reckon::schedule {

struct Option {
  RankId id;
  Rank* rank;
  bool is_full = false;  // Its replica has max_in_flight requests.
  PrefixIndex::Match match{};
  bool splits = false;  // Another replica would read the prompt.
  double work = 0;      // The time that this rank would spend on the prompt.
  double cost = 0;
  double stalled = 0;  // How many more running requests are expected to miss their target.
};

// What the best prefill replica could do for a request.
struct RemotePrefill {
  double wait;
  double work;
};

struct Conditions {
  const config::Scheduling& settings;
  std::array<double, 2> mean_outputs;  // Of the request's model, without thinking and with it.
  double now;
  double waited;
  // How many recent prompts left the cache at the block where this one does, and of how many.
  double forks;
  double recent_prompts;
  std::optional<RankId> home;  // Of its session, or the one that all routers agree on.
  std::optional<RemotePrefill> remote{};
};

// Fills in the options, as far as it takes to find the cheapest, and returns that one.
Option& cheapest(const Demand& demand, std::span<Option> options, const Conditions& conditions);

// Whether a little later is likely to be better than this option now.
bool is_worth_holding(const Option& best, std::span<const Option> options, const Conditions& conditions);
// Held requests are tried in the order of this.
double urgency(double work, double waited);

}  // namespace reckon::schedule
