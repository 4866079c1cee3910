#include "reasoning/thinking_cost_stats.h"

#include <algorithm>
#include <cmath>

namespace reckon::reasoning {
namespace {

constexpr double kLearningRate = 0.01;
// A few odd replies cannot then turn thinking on or off for everything.
constexpr double kLeastFactor = 0.5;
constexpr double kMostFactor = 8;
constexpr float kFewestThinkingTokens = 32;

constexpr double kLeastScore = 1e-4;
constexpr double kBinsPerDoubling = 10;
constexpr float kFewestScores = 20;
constexpr float kRememberedScores = 2000;

}  // namespace

ThinkingCostStats::Stats& ThinkingCostStats::at(const Key& key) {
  if (stats_.size() == kMostKeys && !stats_.contains(key)) stats_.erase(stats_.begin());
  return stats_[key];
}

float ThinkingCostStats::cost_factor(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = stats_.find(key);
  return found != stats_.end() ? static_cast<float>(std::exp(found->second.log_factor)) : 1;
}

void ThinkingCostStats::learn_cost(const Key& key, float predicted, float actual) {
  if (actual < kFewestThinkingTokens) return;
  const std::lock_guard lock(mutex_);
  ++at(key).replies;
  double& log_factor = at(key).log_factor;
  log_factor = std::clamp(log_factor + kLearningRate * std::log(actual / predicted), std::log(kLeastFactor),
                          std::log(kMostFactor));
}

double ThinkingCostStats::price_for_share(const Key& key, float score, double share, double at_first) {
  const std::lock_guard lock(mutex_);
  Stats& stats = at(key);
  ++stats.scores[static_cast<size_t>(
      std::clamp(kBinsPerDoubling * std::log2(score / kLeastScore + 1e-9), 0.0, kBins - 1.0))];
  if (++stats.counted > kRememberedScores) {
    for (float& count : stats.scores) count /= 2;
    stats.counted /= 2;
  }
  if (share == 0 || share == 1) return share == 0 ? INFINITY : 0;
  if (stats.counted < kFewestScores) return at_first;
  double wanted = share * stats.counted;
  size_t bin = kBins - 1;
  for (; bin > 0 && stats.scores[bin] < wanted; --bin) wanted -= stats.scores[bin];
  return kLeastScore * std::exp2((static_cast<double>(bin) + 1 - wanted / std::max<double>(stats.scores[bin], wanted)) /
                                 kBinsPerDoubling);
}

std::vector<ThinkingCostStats::Factor> ThinkingCostStats::factors() {
  const std::lock_guard lock(mutex_);
  std::vector<Factor> all;
  for (const auto& [key, stats] : stats_) {
    if (stats.replies > 0) all.push_back({key, stats.log_factor, stats.replies});
  }
  return all;
}

void ThinkingCostStats::take(const Factor& factor) {
  const std::lock_guard lock(mutex_);
  Stats& stats = at(factor.key);
  if (factor.replies <= stats.replies || !std::isfinite(factor.log_factor)) return;
  stats.log_factor = std::clamp(factor.log_factor, std::log(kLeastFactor), std::log(kMostFactor));
  stats.replies = factor.replies;
}

void ThinkingCostStats::forget(TenantId tenant) {
  const std::lock_guard lock(mutex_);
  std::erase_if(stats_, [&](const auto& entry) { return entry.first.tenant == tenant; });
}

}  // namespace reckon::reasoning
