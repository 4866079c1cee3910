#include "schedule/picker.h"

#include <algorithm>
#include <cmath>

namespace reckon::schedule {
namespace {

using config::Policy;

Option& least_loaded(std::span<Option> options) {
  return *std::ranges::min_element(options, {}, [](const Option& option) {
    const Rank& rank = *option.rank;
    return std::tuple(rank.load(), rank.prefilling(), rank.context(), rank.last_pick);
  });
}

// Rendezvous hashing, so a replica that comes or goes moves only its own keys. One with too much of the load is passed
// over.
Option& by_hash(uint64_t key, std::span<Option> options, double balance) {
  double total = 1;
  for (const Option& option : options) total += option.rank->load();
  const double bound = std::max(2.0, std::ceil(balance * total / static_cast<double>(options.size())));
  return *std::ranges::max_element(options, {}, [&](const Option& option) {
    return std::pair(option.rank->load() < bound, Random::mix(key ^ option.rank->identity));
  });
}

uint64_t session_of(const Demand& demand) { return demand.session != 0 ? demand.session : demand.opening; }

Picker::Pick pick_by_rule(Policy policy, const Demand& demand, std::span<Option> options,
                          const Conditions& conditions) {
  const config::Scheduling& settings = conditions.settings;
  if (const auto own = std::ranges::find(options, conditions.home, &Option::id); own != options.end())
    return {&*own, Reason::kSession};
  if (policy == Policy::kRoundRobin)
    return {&*std::ranges::min_element(options, {}, [](const Option& o) { return o.rank->last_pick; }), Reason::kTurn};
  if (policy == Policy::kPrefixHash) return {&by_hash(demand.head, options, settings.balance), Reason::kHash};
  if (policy == Policy::kSession && settings.routers > 1)
    return {&by_hash(session_of(demand), options, INFINITY), Reason::kHash};
  return {&least_loaded(options), Reason::kLoad};
}

// Returns the most blocks that any of them has.
size_t match_prefix(const Demand& demand, std::span<Option> options) {
  size_t guess = 0;
  size_t deepest = 0;
  for (Option& option : options) {
    option.match = option.rank->index().match(demand.blocks, guess);
    guess = option.match.blocks;
    deepest = std::max(deepest, guess);
    constexpr ptrdiff_t kAhead = 4;
    if (&options.back() - &option >= kAhead && guess < demand.blocks.size())
      (&option + kAhead)->rank->index().prefetch(demand.blocks[guess]);
  }
  return deepest;
}

}  // namespace

const Picker::Lengths& Picker::lengths_of(uint64_t model) {
  if (const auto known = lengths_.find(model); known != lengths_.end()) return known->second;
  if (lengths_.size() >= kRememberedModels) lengths_.clear();
  return lengths_[model] = {std::make_shared<OutputLengths>(250), std::make_shared<OutputLengths>(1500)};
}

Picker::Pick Picker::pick(const config::Scheduling& settings, const Demand& demand, std::span<Option> options,
                          std::span<Option> prefills, double now, double waited) {
  const Lengths& lengths = lengths_of(demand.model);
  Conditions conditions{settings, {lengths[0]->mean(), lengths[1]->mean()}, now, waited, 0, recent_prompts_, {}};
  if (!prefills.empty()) {
    Demand reading = demand;
    reading.is_prefill = true;
    reading.must_split = false;
    const Option& best = *pick_by_cost(reading, prefills, conditions).option;
    conditions.remote = {best.rank->work_ahead(), best.work};
  }

  const Policy policy = demand.policy.value_or(settings.policy);
  const bool keeps_session =
      !demand.is_prefill && (policy == Policy::kSession || (policy == Policy::kAuto && demand.session != 0));
  if (keeps_session) conditions.home = sessions_.find({demand.tenant, session_of(demand)});
  Pick chosen = policy == Policy::kAuto ? pick_by_cost(demand, options, conditions)
                                        : pick_by_rule(policy, demand, options, conditions);
  chosen.keeps_session = keeps_session;
  if (policy == Policy::kAuto) return chosen;
  match_prefix(demand, {chosen.option, 1});
  // Only the costs can tell whether a split pays.
  if (conditions.remote || demand.must_split) cheapest(demand, {chosen.option, 1}, conditions);
  return chosen;
}

Picker::Pick Picker::pick_by_cost(const Demand& demand, std::span<Option> options, Conditions conditions) {
  const size_t deepest = match_prefix(demand, options);
  const uint64_t fork = deepest > 0 ? demand.blocks[deepest - 1].hash : 0;
  const Fork& counter = forks_[fork % kForkCounters];
  conditions.forks = fork != 0 && counter.block == fork ? counter.count + 1 : 0;
  if (!conditions.home && conditions.settings.routers > 1)
    conditions.home = by_hash(demand.opening, options, INFINITY).id;
  Option& best = cheapest(demand, options, conditions);
  Reason reason = best.match.blocks == deepest && deepest > 0 && conditions.forks < 2 ? Reason::kCache : Reason::kLoad;
  if (reason == Reason::kLoad && best.id == conditions.home)
    reason = demand.session != 0 ? Reason::kSession : Reason::kHash;
  return {&best, reason, is_worth_holding(best, options, conditions), fork};
}

void Picker::remember(const Demand& demand, const Pick& pick) {
  if (pick.keeps_session) sessions_.put({demand.tenant, session_of(demand)}, pick.option->id);
  if (demand.is_prefill) return;  // Its prompt was counted when the replica that decodes was picked.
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
