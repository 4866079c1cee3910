#include "rollouts/canary_analysis.h"

#include "base/hash.h"

namespace reckon::rollouts {
namespace {

constexpr double kRemembered = 2000;
// It is looked at after every request, so chance alone must be far less likely than in a single test.
constexpr double kStandardErrors = 3.5;

bool is_clearly_above(const Sample& high, const Sample& low, double margin, double fewest) {
  return std::min(high.count, low.count) >= fewest &&
         high.mean - low.mean > std::max(margin, kStandardErrors * error_of_difference(high, low));
}

}  // namespace

bool is_in_canary(const config::Rollout& rollout, double weight, uint64_t conversation) {
  return Random(hash64(rollout.name, conversation)).unit() < weight;
}

std::optional<std::string_view> CanaryAnalysis::record(const config::Rollout& rollout, bool is_canary,
                                                       const Decision& decision) {
  // A 4xx is the client's doing, and one client must not be able to end a rollout. A cached reply shows nothing.
  if (decision.outcome == Outcome::kClientLeft || decision.model.empty() || decision.status / 100 == 4 ||
      decision.cache.served)
    return std::nullopt;
  const std::lock_guard lock(mutex_);
  auto& [key, sides] = by_name_[rollout.name];
  if (std::exchange(key, rollout.key) != rollout.key) sides = {};
  Side& side = sides[is_canary ? 1 : 0];
  const bool failed = decision.outcome != Outcome::kAnswered || decision.status >= 400;
  side.errors.add(failed || decision.call().attempts > 1 ? 1 : 0, kRemembered);
  if (!failed) side.latency.add(seconds(decision.call().first_token.value_or(decision.duration)), kRemembered);
  if (!failed && decision.call().usage.input > 0 && decision.call().usage.cached) {
    side.hit_rate.add(
        static_cast<double>(*decision.call().usage.cached) / static_cast<double>(*decision.call().usage.input),
        kRemembered);
  }
  const auto& [rest, canary] = sides;
  const auto fewest = static_cast<double>(rollout.min_requests);
  if (!rollout.rolls_back) return std::nullopt;
  if (is_clearly_above(canary.errors, rest.errors, rollout.more_errors, fewest)) return "errors";
  if (is_clearly_above(canary.latency, rest.latency, (rollout.slower - 1) * rest.latency.mean, fewest))
    return "latency";
  if (is_clearly_above(rest.hit_rate, canary.hit_rate, rollout.fewer_hits, fewest)) return "hit_rate";
  return std::nullopt;
}

CanaryAnalysis::Sides CanaryAnalysis::sides(const config::Rollout& rollout) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(rollout.name);
  return found != by_name_.end() && found->second.first == rollout.key ? found->second.second : Sides();
}

void CanaryAnalysis::restart(const config::Rollout& rollout) {
  const std::lock_guard lock(mutex_);
  by_name_[rollout.name].second[1] = {};  // The rest stays, as what a switch of all traffic is compared with.
}

}  // namespace reckon::rollouts
