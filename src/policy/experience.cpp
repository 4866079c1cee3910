#include "policy/experience.h"

#include <algorithm>
#include <cmath>

namespace reckon::policy {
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

Experience::Lessons& Experience::at(const Key& key) {
  if (lessons_.size() == kMostKeys && !lessons_.contains(key)) lessons_.erase(lessons_.begin());
  return lessons_[key];
}

float Experience::cost_factor(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = lessons_.find(key);
  return found != lessons_.end() ? static_cast<float>(std::exp(found->second.log_factor)) : 1;
}

void Experience::learn_cost(const Key& key, float predicted, float actual) {
  if (actual < kFewestThinkingTokens) return;
  const std::lock_guard lock(mutex_);
  double& log_factor = at(key).log_factor;
  log_factor = std::clamp(log_factor + kLearningRate * std::log(actual / predicted), std::log(kLeastFactor),
                          std::log(kMostFactor));
}

double Experience::price_for_share(const Key& key, float score, double share, double at_first) {
  const std::lock_guard lock(mutex_);
  Lessons& lessons = at(key);
  ++lessons.scores[static_cast<size_t>(
      std::clamp(kBinsPerDoubling * std::log2(score / kLeastScore + 1e-9), 0.0, kBins - 1.0))];
  if (++lessons.counted > kRememberedScores) {
    for (float& count : lessons.scores) count /= 2;
    lessons.counted /= 2;
  }
  if (share == 0 || share == 1) return share == 0 ? INFINITY : 0;
  if (lessons.counted < kFewestScores) return at_first;
  double wanted = share * lessons.counted;
  size_t bin = kBins - 1;
  for (; bin > 0 && lessons.scores[bin] < wanted; --bin) wanted -= lessons.scores[bin];
  return kLeastScore *
         std::exp2((static_cast<double>(bin) + 1 - wanted / std::max<double>(lessons.scores[bin], wanted)) /
                   kBinsPerDoubling);
}

void Experience::forget(TenantId tenant) {
  const std::lock_guard lock(mutex_);
  std::erase_if(lessons_, [&](const auto& entry) { return entry.first.tenant == tenant; });
}

}  // namespace reckon::policy
