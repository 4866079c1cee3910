#include "schedule/picker.h"

#include <algorithm>
#include <cmath>

namespace reckon::schedule {
namespace {

using config::Policy;

Option& least_loaded(std::span<Option> options) {
  return *std::ranges::min_element(options, {}, [](const Option& option) {
    const Replica& replica = *option.replica;
    return std::tuple(replica.load(), replica.prefilling(), replica.context(), replica.last_pick);
  });
}

// Rendezvous hashing, so a replica that comes or goes moves only its own keys. One with too much of the load is passed
// over.
Option& by_hash(uint64_t key, std::span<Option> options, double balance) {
  double total = 1;
  for (const Option& option : options) total += option.replica->load();
  const double bound = std::max(2.0, std::ceil(balance * total / static_cast<double>(options.size())));
  return *std::ranges::max_element(options, {}, [&](const Option& option) {
    return std::pair(option.replica->load() < bound, Random::mix(key ^ option.replica->identity));
  });
}

uint64_t session_of(const Demand& demand) { return demand.session != 0 ? demand.session : demand.opening; }

}  // namespace

Picker::Pick Picker::pick(const config::Scheduling& settings, const Demand& demand, std::span<Option> options,
                          double now, double waited) {
  const Policy policy = demand.policy.value_or(settings.policy);
  std::optional<ReplicaId> home;
  const bool keeps_session = policy == Policy::kSession || (policy == Policy::kAuto && demand.session != 0);
  if (keeps_session) home = sessions_.find({demand.tenant, session_of(demand)});
  if (policy != Policy::kAuto) {
    Pick chosen{&least_loaded(options), Reason::kLoad};
    const auto own = std::ranges::find(options, home, &Option::id);
    if (policy == Policy::kRoundRobin)
      chosen = {&*std::ranges::min_element(options, {}, [](const Option& o) { return o.replica->last_pick; }),
                Reason::kTurn};
    if (policy == Policy::kPrefixHash) chosen = {&by_hash(demand.head, options, settings.balance), Reason::kHash};
    if (policy == Policy::kSession && settings.routers > 1)
      chosen = {&by_hash(session_of(demand), options, INFINITY), Reason::kHash};
    if (own != options.end()) chosen = {&*own, Reason::kSession};
    chosen.option->match = chosen.option->replica->index().match(demand.blocks);
    chosen.keeps_session = keeps_session;
    return chosen;
  }

  size_t guess = 0;
  size_t deepest = 0;
  for (Option& option : options) {
    option.match = option.replica->index().match(demand.blocks, guess);
    guess = option.match.blocks;
    deepest = std::max(deepest, guess);
    constexpr ptrdiff_t kAhead = 4;
    if (&options.back() - &option >= kAhead && guess < demand.blocks.size())
      (&option + kAhead)->replica->index().prefetch(demand.blocks[guess]);
  }
  const uint64_t fork = deepest > 0 ? demand.blocks[deepest - 1].hash : 0;
  const Fork& counter = forks_[fork % kForkCounters];
  const double forks = fork != 0 && counter.block == fork ? counter.count + 1 : 0;
  if (!home && settings.routers > 1) home = by_hash(demand.opening, options, INFINITY).id;
  const Conditions conditions{settings, lengths_, now, waited, forks, recent_prompts_, home};
  Option& best = cheapest(demand, options, conditions);
  Reason reason = best.match.blocks == deepest && deepest > 0 && forks < 2 ? Reason::kCache : Reason::kLoad;
  if (reason == Reason::kLoad && best.id == home) reason = demand.session != 0 ? Reason::kSession : Reason::kHash;
  return {&best, reason, is_worth_holding(best, options, conditions), fork, keeps_session};
}

void Picker::remember(const Demand& demand, const Pick& pick) {
  if (pick.keeps_session) sessions_.put({demand.tenant, session_of(demand)}, pick.option->id);
  ++recent_prompts_;
  if (pick.fork == 0) return;
  // A block that is often a fork keeps its counter against those that are one once.
  Fork& counter = forks_[pick.fork % kForkCounters];
  counter.count += counter.block == pick.fork ? 1 : -1;
  if (counter.count <= 0) counter = {pick.fork, 1};
}

void Picker::fade(double factor) {
  recent_prompts_ *= factor;
  for (Fork& fork : forks_) fork.count *= factor;
}

}  // namespace reckon::schedule
