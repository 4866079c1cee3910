#include "telemetry/savings.h"

#include <cmath>

namespace reckon::telemetry {
namespace {

constexpr size_t kMostModels = 1024;
// With fewer in either group, the normal approximation would give too narrow an interval.
constexpr double kFewestCompared = 30;

}  // namespace

void SavingsLedger::record(const Decision& decision) {
  if (decision.outcome != Outcome::kAnswered || decision.status != 200 || decision.why == Why::kNoTemplate) return;
  if (by_model_.size() == kMostModels && !by_model_.contains(decision.model)) return;
  Entry& entry = by_model_[decision.model];
  entry.estimated_tokens += decision.saved_estimate;
  entry.estimated_seconds += decision.saved_seconds();
  if (!decision.is_compared || decision.shadow || !decision.call().usage.output) return;
  const size_t group = decision.why == Why::kHeldOut ? 1 : 0;
  entry.tokens[group].add(static_cast<double>(*decision.call().usage.output));
  entry.seconds[group].add(seconds(decision.duration));
}

void SavingsLedger::keep_only(const std::unordered_set<std::string>& models) {
  std::erase_if(by_model_, [&](const auto& entry) { return !models.contains(entry.first); });
}

std::optional<Saving::Measured> SavingsLedger::difference(const Sample (&samples)[2]) {
  if (std::min(samples[0].count, samples[1].count) < kFewestCompared) return std::nullopt;
  const double mean = samples[1].mean - samples[0].mean;
  const double margin = 2 * error_of_difference(samples[0], samples[1]);
  return Saving::Measured{mean, mean - margin, mean + margin};
}

std::vector<Saving> SavingsLedger::savings() const {
  std::vector<Saving> all;
  all.reserve(by_model_.size());
  for (const auto& [model, entry] : by_model_) {
    all.push_back({model, static_cast<size_t>(entry.tokens[0].count), static_cast<size_t>(entry.tokens[1].count),
                   entry.estimated_tokens, entry.estimated_seconds, difference(entry.tokens),
                   difference(entry.seconds)});
  }
  return all;
}

}  // namespace reckon::telemetry
