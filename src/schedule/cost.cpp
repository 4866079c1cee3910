// An option's cost is the sum of the terms below, each in seconds. docs/benchmarks.md has what each of them earns.
#include "schedule/cost.h"

#include <algorithm>
#include <cmath>

#include "schedule/saturation.h"

namespace reckon::schedule {
namespace {

// What all the options have in common.
struct Fleet {
  Fleet(const Demand& demand, std::span<const Option> options, const Conditions& conditions);

  size_t size;
  double mean_picks = 0;
  double mean_load = 0;
  double mean_work_per_token = 0;
  size_t deepest = 0;  // The most blocks of the prompt that any has.
  bool has_room = false;
  bool sees_all_turns;    // Of a conversation. Otherwise other routers take some, unseen.
  bool has_conversation;  // The deepest match is the request's own earlier turns.
};

bool copes(const Rank& rank, const Conditions& conditions) {
  return rank.work_ahead() < seconds(conditions.settings.ttft_target) / 2 && rank.occupancy_with(0) < 0.9 &&
         (rank.load() < 16 || pace_of(rank) < pace_target(rank, conditions.settings));
}

Fleet::Fleet(const Demand& demand, std::span<const Option> options, const Conditions& conditions)
    : size(options.size()), sees_all_turns(conditions.settings.routers == 1 || conditions.settings.hears_others) {
  constexpr double kUsualPrompt = 4096;
  const double share = 1 / static_cast<double>(size);
  for (const Option& option : options) {
    mean_picks += share * option.rank->recent_picks();
    mean_load += share * option.rank->load();
    mean_work_per_token += share * option.rank->timing().work(kUsualPrompt, 0) / kUsualPrompt;
    deepest = std::max(deepest, option.match.blocks);
    has_room = has_room || (option.rank->is_nearly_idle() && copes(*option.rank, conditions));
  }
  has_conversation =
      sees_all_turns && demand.is_later_turn && conditions.forks < 2 && deepest > 0 && deepest < demand.blocks.size();
}

// A request, and the rank that is being weighed for it.
struct Trial {
  const Demand& demand;
  const Rank& rank;
  const Conditions& conditions;
  double fresh;  // The prompt's tokens that the rank lacks.
};

// Or the first rank to prove quick at short prompts would draw every new one, before the rest are ever measured.
double at_least_usual(double work, const Trial& trial) {
  constexpr double kLeastWorkPerToken = 22e-6;
  return std::max(work, std::min(kLeastWorkPerToken * trial.fresh, kChunkSeconds));
}

// A second of prefill is taken from all the requests that come later, the more so the busier the fleet is. It goes by
// the fleet's mean speed, since the error in one rank's own can outweigh a small cache hit or a short wait.
double prefill_term(const Trial& trial, const Fleet& fleet) {
  constexpr double kWork = 8;
  constexpr double kWorkPerRequest = 1.8;
  return (kWork + kWorkPerRequest * fleet.mean_load) * at_least_usual(fleet.mean_work_per_token * trial.fresh, trial);
}

// An idle prefill replica has nothing else to do. At one with a queue, the work delays every prompt that comes after.
double remote_prefill_term(const RemotePrefill& remote) {
  constexpr double kWorkPerSecondQueued = 16;
  return remote.work * (1 + kWorkPerSecondQueued * remote.wait);
}

// The request's own time to its first token, and its missing either target.
double latency_term(const Trial& trial, double first_token) {
  constexpr double kFirstToken = 4;
  constexpr double kLateness = 0.42;
  constexpr double kMissedPace = 18;
  const config::Scheduling& settings = trial.conditions.settings;
  const double late = std::max(0.0, trial.conditions.waited + first_token - seconds(settings.ttft_target));
  // A request that is late has missed already, and leaves the quick ranks to others.
  const bool minds_pace = late == 0 && trial.rank.in_flight() > 0 && !trial.demand.is_prefill;
  const double slow = std::clamp(2 * pace_of(trial.rank) / pace_target(trial.rank, settings) - 1, 0.0, 1.0);
  return kFirstToken * first_token + kLateness * late * late + (minds_pace ? kMissedPace * slow : 0);
}

// It slows every step of the others for as long as both run, and they slow its own. Thinking makes that far longer.
double decode_term(const Trial& trial) {
  constexpr double kDecode = 1.2;
  constexpr double kRequest = 0.025;  // For replies so short that nothing else tells the ranks apart.
  const Rank& rank = trial.rank;
  if (trial.demand.is_prefill) return kRequest * rank.load();
  const auto [plain, thought] = trial.conditions.mean_outputs;
  const double own = std::min(trial.demand.thinks ? thought : plain, static_cast<double>(trial.demand.output_limit));
  const double thinking = static_cast<double>(rank.thinking()) / std::max(rank.load(), 1.0);
  const double together = std::lerp(std::min(own, plain), std::min(own, thought), thinking);
  // The fitted step time is reliable near the present load, while its parts are not.
  const double step = rank.timing().step(rank.load() + 1, rank.context() + rank.prompt_tokens(trial.demand));
  return kDecode * together * step + kRequest * rank.load();
}

// What it pushes out of the cache will have to be computed again, the more likely the younger that is.
double cache_term(const Trial& trial) {
  constexpr double kEviction = 50;
  constexpr double kOverfull = 100;
  constexpr double kAdapterLoading = 0.5;
  const Rank& rank = trial.rank;
  const PrefixIndex& index = rank.index();
  const double room = static_cast<double>(index.capacity()) - static_cast<double>(index.tokens());
  const double pushed_out = std::clamp(trial.fresh - room, 0.0, trial.fresh);
  const bool loads_adapter = trial.demand.adapter != 0 && !rank.has_adapter(trial.demand.adapter);
  return kEviction * rank.timing().work(pushed_out, 0) / (1 + (trial.conditions.now - index.oldest_time()) / 60) +
         kOverfull * std::max(0.0, rank.occupancy_with(trial.fresh) - 0.9) + (loads_adapter ? kAdapterLoading : 0);
}

// A stream with k tokens after e seconds misses the target T if it ends before k + (e - T k) / (T - t) tokens, t being
// its pace from then on. Past lengths say how likely that is, before and after it is held up for this prompt.
double stalled_streams(const Option& option, const Conditions& conditions) {
  constexpr double kSlowestPace = 0.92;  // As a share of the target, so that no stream counts as lost.
  constexpr size_t kMostWeighed = 64;    // Older streams have time in hand.
  const Rank& rank = *option.rank;
  const double target = pace_target(rank, conditions.settings);
  const double catching_up = target - std::min(pace_of(rank), kSlowestPace * target);
  const double start = conditions.now + rank.work_ahead();
  const double stall = option.work / kChunkSeconds + option.work * (1 - target / kChunkSeconds) / catching_up;
  double stalled = 0;
  size_t weighed = 0;
  for (auto active = rank.active_requests().rbegin();
       active != rank.active_requests().rend() && weighed++ < kMostWeighed; ++active) {
    const double so_far = 1 + rank.tokens_of(*active);
    const double tokens = so_far + std::max(0.0, start - std::max(conditions.now, active->first_token)) / kChunkSeconds;
    const double safe_from = tokens + (std::max(0.0, start - active->first_token) - target * tokens) / catching_up;
    if (safe_from + stall <= so_far || !active->lengths) continue;
    const OutputLengths& lengths = *active->lengths;
    const double ended = lengths.share_below(so_far);
    stalled +=
        (lengths.share_below(safe_from + stall) - std::max(ended, lengths.share_below(safe_from))) / (1.001 - ended);
  }
  return stalled;
}

double stall_term(double stalled) {
  constexpr double kStalledStream = 12.6;
  return kStalledStream * stalled;
}

// A conversation that moves is cached twice, so it stays while its rank copes. A router that sees only some of its
// turns cannot go by the index, and keeps to the home that all routers agree on. Ties go to the rank with the fewest
// picks.
double affinity_term(const Option& option, const Fleet& fleet, const Conditions& conditions) {
  constexpr double kStaying = 50;
  constexpr double kHint = 0.4;
  constexpr double kTieBreak = 0.01;
  const Rank& rank = *option.rank;
  const double tie_break = kTieBreak * rank.recent_picks() / (1 + rank.recent_picks() + fleet.mean_picks);
  const bool is_home = fleet.has_conversation ? option.match.blocks == fleet.deepest : option.id == conditions.home;
  if (!is_home) return tie_break;
  const bool is_binding = fleet.has_conversation || !fleet.sees_all_turns;
  return tie_break - (is_binding && copes(rank, conditions) ? kStaying : kHint);
}

// A prefix that many prompts share must not draw them all to the first rank that has it.
bool is_hot_spot(const Rank& rank, const Fleet& fleet, const Conditions& conditions) {
  if (conditions.forks < 2 && fleet.deepest > 0) return false;
  const auto ranks = static_cast<double>(fleet.size);
  const bool outgrows_one = conditions.forks * ranks > conditions.recent_prompts;
  return rank.recent_picks() >
         (outgrows_one ? 1.1 * fleet.mean_picks + 1 : std::max(1.4, 0.4 * ranks) * fleet.mean_picks + 3);
}

// The filters. A rank that they leave out serves only if they leave out all.
bool is_left_out(const Demand& demand, const Rank& rank, const Fleet& fleet, const Conditions& conditions) {
  const double warmth = (conditions.now - rank.warming_since) / seconds(conditions.settings.warm_up);
  const bool is_warming_up = warmth < 1 && rank.load() > warmth * fleet.mean_load;
  // A busy rank may only seem the fastest, because an idle one's speed is never measured.
  return is_warming_up || (fleet.has_room && demand.adapter == 0 && is_hot_spot(rank, fleet, conditions));
}

// Sets all of the option but its stalled streams. Returns the cost if another replica read the prompt, where one could.
std::optional<double> weigh(const Demand& demand, Option& option, const Fleet& fleet, const Conditions& conditions) {
  const Rank& rank = *option.rank;
  const double cached = is_hot_spot(rank, fleet, conditions) ? 0 : rank.cached_tokens(demand, option.match);
  const Trial trial{demand, rank, conditions, std::max(1.0, rank.prompt_tokens(demand) - cached)};
  option.work = rank.timing().work(trial.fresh, cached);
  const double work = at_least_usual(option.work, trial);
  const double either_way = decode_term(trial) + cache_term(trial) + affinity_term(option, fleet, conditions);
  option.cost = either_way + prefill_term(trial, fleet) + latency_term(trial, rank.work_ahead() + work);

  // A transfer is timed only when there is one, so a slow spell must not rule out all later ones.
  constexpr double kAlwaysWorthWeighing = 0.05;
  const double uncached = rank.prompt_tokens(demand) - rank.cached_tokens(demand, option.match);
  const double transfer = rank.timing().transfer(uncached);
  if (!demand.must_split &&
      (!conditions.remote || work * uncached / trial.fresh < std::min(transfer, kAlwaysWorthWeighing)))
    return std::nullopt;
  const RemotePrefill remote = conditions.remote.value_or(RemotePrefill{});
  // Meanwhile this rank reads the prompts that it already has.
  const double first_token = std::max(remote.wait + remote.work + transfer, rank.work_ahead());
  return either_way + remote_prefill_term(remote) + latency_term(trial, first_token);
}

}  // namespace

Option& cheapest(const Demand& demand, std::span<Option> options, const Conditions& conditions) {
  const Fleet fleet(demand, options, conditions);
  // A conversation whose earlier turns went through other routers looks like a new prompt here, but has a home.
  const bool keeps_home = !fleet.sees_all_turns && demand.is_later_turn;
  const auto passes = [&](const Option& option) {
    return (keeps_home && option.id == conditions.home) || !is_left_out(demand, *option.rank, fleet, conditions);
  };
  const bool any_passes = std::ranges::any_of(options, passes);
  Option* best = nullptr;
  for (Option& option : options) {
    if (any_passes && !passes(option)) continue;
    const std::optional<double> split_cost = weigh(demand, option, fleet, conditions);
    // Stalls take long to work out, and only add, so an option that is dearer even without them is spared that.
    if (best == nullptr || option.cost < best->cost) {
      option.stalled = stalled_streams(option, conditions);
      option.cost += stall_term(option.stalled);
    }
    if (split_cost && (demand.must_split || *split_cost < option.cost))
      option = {option.id, option.rank, option.is_full, option.match, true, 0, *split_cost};
    if (best == nullptr || option.cost < best->cost) best = &option;
  }
  return *best;
}

bool is_worth_holding(const Option& best, std::span<const Option> options, const Conditions& conditions) {
  constexpr double kHoldStalls = 0.1;  // For each second of its own prefill.
  constexpr double kHoldAhead = 0.1;
  if (conditions.waited >= seconds(conditions.settings.hold) || !best.rank->reads_in_turn() || best.splits)
    return false;
  const double ahead = best.rank->work_ahead();
  if (ahead <= kHoldAhead && best.stalled <= kHoldStalls * best.work + 0.01) return false;
  const double spare = seconds(conditions.settings.ttft_target) - conditions.waited - ahead - best.work;
  if (spare > 0 && spare < 1) return false;
  return std::ranges::none_of(options, &Rank::is_nearly_idle, &Option::rank);
}

double urgency(double work, double waited) {
  constexpr double kAging = 0.53;
  return work - kAging * waited;
}

}  // namespace reckon::schedule
