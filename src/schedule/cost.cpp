#include "schedule/cost.h"

#include <algorithm>
#include <cmath>

namespace reckon::schedule {
namespace {

// A cost is in seconds. These are tuned in the simulator, on seeds 1 to 3.
constexpr double kWorkWeight = 6.8;  // A second of prefill is also taken from all that come later.
constexpr double kWorkWeightPerRequest = 0.44;
constexpr double kDecodeWeight = 1.15;
constexpr double kMissCost = 12.6;  // Of another stream missing its target.
constexpr double kOwnMissCost = 7.8;
constexpr double kOwnPaceCost = 13.5;
constexpr double kLatenessWeight = 0.42;
constexpr double kEvictionWeight = 13;
constexpr double kWaitWeight = 0.18;
constexpr double kBusyCost = 0.72;
constexpr double kPaceWeight = 4.2;
constexpr double kBusyDiscount = 0.85;
constexpr double kSlowestPace = 0.92;  // As a share of the target, so that no stream counts as lost.
constexpr double kHoldHarm = 0.21;
constexpr double kHoldAhead = 0.015;
constexpr double kAging = 0.53;

// These matter when prompts are so short, or replicas so fast, that nothing above does.
constexpr double kLeastWorkPerToken = 22e-6;
constexpr double kRequestCost = 0.025;
constexpr double kHomeBonus = 0.4;
constexpr double kEvenness = 0.01;
constexpr double kOwnHistoryBonus = 25;  // While its replica copes. A conversation that moves is then cached twice.
constexpr double kCrowdingCost = 10;

constexpr double kAdapterCost = 0.5;
constexpr double kPenalty = 100;
// Older streams have time in hand.
constexpr size_t kMostWeighedFlights = 64;

// A replica's time per token, with its share of interruptions.
double pace_of(const Replica& replica) {
  return replica.step_time() / (1 - std::min(0.9, kBusyDiscount * replica.busy_share()));
}

// No placement makes a replica faster than it is when idle, so a slow model is not held to a target that it cannot
// meet.
double pace_target(const Replica& replica, const config::Scheduling& settings) {
  return std::max(seconds(settings.token_target), 2 * replica.timing().step(1, 0));
}

// A stream with k tokens after e seconds misses the target T if it ends before k + (e - T k) / (T - t) tokens, t being
// its pace from then on. Past lengths say how likely that is, before and after it is held up for this prompt.
double harm_of(const Option& option, const Conditions& conditions) {
  const Replica& replica = *option.replica;
  const double target = pace_target(replica, conditions.settings);
  const double catching_up = target - std::min(pace_of(replica), kSlowestPace * target);
  const double start = conditions.now + replica.work_ahead();
  const double stall = option.work / kChunkSeconds + option.work * (1 - target / kChunkSeconds) / catching_up;
  double harm = 0;
  size_t weighed = 0;
  for (auto active = replica.active_requests().rbegin();
       active != replica.active_requests().rend() && weighed++ < kMostWeighedFlights; ++active) {
    const double so_far = 1 + replica.tokens_of(*active);
    const double tokens = so_far + std::max(0.0, start - std::max(conditions.now, active->first_token)) / kChunkSeconds;
    const double safe_from = tokens + (std::max(0.0, start - active->first_token) - target * tokens) / catching_up;
    if (safe_from + stall <= so_far) continue;
    const OutputLengths& lengths = conditions.lengths[active->thinks ? 1 : 0];
    const double ended = lengths.share_below(so_far);
    harm +=
        (lengths.share_below(safe_from + stall) - std::max(ended, lengths.share_below(safe_from))) / (1.001 - ended);
  }
  return harm;
}

double delay_cost(const Demand& demand, const Option& option, double fresh, const Conditions& conditions) {
  const Replica& replica = *option.replica;
  const double target = seconds(conditions.settings.ttft_target);
  const double ahead = replica.work_ahead();
  // Or the first replica to prove quick at short prompts would draw every new one, before the rest are ever measured.
  const double work = std::max(option.work, std::min(kLeastWorkPerToken * fresh, kChunkSeconds));
  const double first_token = conditions.waited + ahead + work;
  const double late = std::max(0.0, first_token - target);
  const double misses = std::clamp((first_token / target - 0.9) * 10, 0.0, 1.0);
  double cost = kWaitWeight * ahead + work * (kWorkWeight + kWorkWeightPerRequest * replica.load()) +
                kOwnMissCost * misses + kLatenessWeight * late * late;

  // It slows every step of the others while it runs, and they slow its own.
  const OutputLengths& lengths = conditions.lengths[demand.thinks ? 1 : 0];
  const double output = std::min(lengths.mean(), static_cast<double>(demand.output_limit));
  const Timing& timing = replica.timing();
  const double shared =
      timing.step(2 * replica.load(), replica.context() + replica.prompt_tokens(demand) * replica.load()) -
      timing.step(0, 0);
  cost += kDecodeWeight * output * shared + kRequestCost * replica.load();
  const double pace = pace_of(replica) / pace_target(replica, conditions.settings);
  if (replica.in_flight() > 0) cost += (1 - misses) * kOwnPaceCost * std::clamp(pace * 2 - 1, 0.0, 1.0);
  cost += work * (kBusyCost * replica.busy_share() + kPaceWeight * std::min(pace, 1.0));

  // What it pushes out of the cache will have to be computed again, the more likely the younger that is.
  const PrefixIndex& index = replica.index();
  const double pushed_out =
      std::clamp(static_cast<double>(index.tokens()) + fresh - static_cast<double>(index.capacity()), 0.0, fresh);
  cost += kEvictionWeight * timing.work(pushed_out, 0) / (1 + (conditions.now - index.oldest_time()) / 60);
  return cost + kPenalty * std::max(0.0, replica.occupancy_with(fresh) - 0.9);
}

struct Fleet {
  double mean_picks = 0;
  double mean_load = 0;
  size_t deepest = 0;
  bool has_room = false;
};

bool copes(const Replica& replica, const Conditions& conditions) {
  return replica.work_ahead() < seconds(conditions.settings.ttft_target) / 2 && replica.occupancy_with(0) < 0.9 &&
         (replica.load() < 16 || pace_of(replica) < pace_target(replica, conditions.settings));
}

// A prefix that many prompts share must not draw them all to the first replica that has it.
bool is_hot_spot(const Replica& replica, const Fleet& fleet, size_t replicas, const Conditions& conditions) {
  if (conditions.forks < 2 && fleet.deepest > 0) return false;
  const bool outgrows_one = conditions.forks * static_cast<double>(replicas) > conditions.recent_prompts;
  return replica.recent_picks() > (outgrows_one
                                       ? 1.1 * fleet.mean_picks + 1
                                       : std::max(1.4, 0.4 * static_cast<double>(replicas)) * fleet.mean_picks + 3);
}

}  // namespace

Option& cheapest(const Demand& demand, std::span<Option> options, const Conditions& conditions) {
  Fleet fleet;
  for (const Option& option : options) {
    fleet.mean_picks += option.replica->recent_picks() / static_cast<double>(options.size());
    fleet.mean_load += option.replica->load() / static_cast<double>(options.size());
    fleet.deepest = std::max(fleet.deepest, option.match.blocks);
    fleet.has_room = fleet.has_room || (option.replica->is_nearly_idle() && copes(*option.replica, conditions));
  }
  // A router that sees only some of a conversation's turns cannot go by its index, so it keeps to the agreed home.
  const bool sees_all = conditions.settings.routers == 1 || conditions.settings.hears_others;
  const bool has_own_history = sees_all && demand.is_later_turn && conditions.forks < 2 && fleet.deepest > 0 &&
                               fleet.deepest < demand.blocks.size();
  for (Option& option : options) {
    const Replica& replica = *option.replica;
    const bool is_hot = is_hot_spot(replica, fleet, options.size(), conditions);
    const double cached = is_hot ? 0 : replica.cached_tokens(demand, option.match);
    const double fresh = std::max(1.0, replica.prompt_tokens(demand) - cached);
    option.work = replica.timing().work(fresh, cached);
    option.cost = delay_cost(demand, option, fresh, conditions);
    option.cost += kEvenness * replica.recent_picks() / (1 + replica.recent_picks() + fleet.mean_picks);
    // The busy one may only seem the fastest, because an idle replica's speed is never measured.
    if (is_hot && fleet.has_room && demand.adapter == 0) option.cost += kCrowdingCost;
    if (has_own_history && option.match.blocks == fleet.deepest)
      option.cost -= copes(replica, conditions) ? kOwnHistoryBonus : kHomeBonus;
    if (!has_own_history && option.id == conditions.home)
      option.cost -= !sees_all && copes(replica, conditions) ? kOwnHistoryBonus : kHomeBonus;
    if (demand.adapter != 0 && !replica.has_adapter(demand.adapter)) option.cost += kAdapterCost;
    const double warmth = (conditions.now - replica.warming_since) / seconds(conditions.settings.warm_up);
    if (warmth < 1 && replica.load() > warmth * fleet.mean_load) option.cost += kPenalty * (1 - warmth);
  }
  // Harm takes long to work out, and only adds, so an option that is dearer even without it is passed over.
  const auto weigh = [&](Option& option) { option.cost += kMissCost * (option.harm = harm_of(option, conditions)); };
  Option* const first = &*std::ranges::min_element(options, {}, &Option::cost);
  Option* best = first;
  weigh(*best);
  for (Option& option : options) {
    if (&option == first || option.cost >= best->cost) continue;
    weigh(option);
    if (option.cost < best->cost) best = &option;
  }
  return *best;
}

bool is_worth_holding(const Option& best, std::span<const Option> options, const Conditions& conditions) {
  if (conditions.waited >= seconds(conditions.settings.hold) || !best.replica->reads_in_turn()) return false;
  const double ahead = best.replica->work_ahead();
  if (ahead <= kHoldAhead && best.harm <= kHoldHarm * best.work + 0.01) return false;
  const double spare = seconds(conditions.settings.ttft_target) - conditions.waited - ahead - best.work;
  if (spare > 0 && spare < 1) return false;

  return std::ranges::none_of(options, &Replica::is_nearly_idle, &Option::replica);
}

double urgency(double work, double waited) { return work - kAging * waited; }

double saturation_of(const Replica& replica, const config::Scheduling& settings) {
  if (replica.is_late() || replica.in_flight() >= settings.max_in_flight) return 1;
  if (replica.reads_at_once()) return 0;
  const double by_pace = replica.in_flight() > 1 ? 2 * pace_of(replica) / pace_target(replica, settings) - 1 : 0;
  const double by_queue = 4 * replica.work_ahead() / seconds(settings.ttft_target);
  return std::clamp(std::max(by_pace, by_queue), 0.0, 1.0);
}

}  // namespace reckon::schedule
