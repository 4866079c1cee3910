#include "router/savings.h"

#include <cmath>

namespace reckon::router {
namespace {

constexpr size_t kMostModels = 1024;
// With fewer in either group, the normal approximation would give too narrow an interval.
constexpr double kFewestCompared = 30;

}  // namespace

void SavingsLedger::Sample::add(double value) {
  const double step = value - mean;
  mean += step / ++count;
  squares += step * (value - mean);
}

void SavingsLedger::record(const Decision& decision) {
  if (decision.outcome != Outcome::kAnswered || decision.status != 200 || decision.why == Why::kNoTemplate) return;
  if (by_model_.size() == kMostModels && !by_model_.contains(decision.model)) return;
  Entry& entry = by_model_[decision.model];
  entry.estimated_tokens += decision.saved_estimate;
  if (!decision.is_compared || decision.shadow || !decision.usage.output) return;
  const size_t group = decision.why == Why::kHeldOut ? 1 : 0;
  entry.tokens[group].add(static_cast<double>(*decision.usage.output));
  entry.seconds[group].add(seconds(decision.duration));
}

std::optional<Saving::Measured> SavingsLedger::difference(const Sample (&samples)[2]) {
  double variance = 0;
  for (const Sample& sample : samples) {
    if (sample.count < kFewestCompared) return std::nullopt;
    variance += sample.squares / (sample.count - 1) / sample.count;
  }
  const double mean = samples[1].mean - samples[0].mean;
  return Saving::Measured{mean, mean - 2 * std::sqrt(variance), mean + 2 * std::sqrt(variance)};
}

std::vector<Saving> SavingsLedger::savings() const {
  std::vector<Saving> all;
  all.reserve(by_model_.size());
  for (const auto& [model, entry] : by_model_) {
    all.push_back({model, static_cast<size_t>(entry.tokens[0].count), static_cast<size_t>(entry.tokens[1].count),
                   entry.estimated_tokens, difference(entry.tokens), difference(entry.seconds)});
  }
  return all;
}

}  // namespace reckon::router
