#include "reasoning/loop/probit.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reckon::reasoning {
namespace {

// The share of the lost uncertainty that comes back with each example, and with each example of a word.
constexpr double kFading = 2e-5;
constexpr double kWordFading = 2e-3;
// Short texts get no more weight for each word than a text of this many.
constexpr size_t kFewestWords = 8;

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }
double normal_density(double z) { return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2; }
double weight_of_each(const OnlineProbit::Inputs& inputs) {
  return inputs.words_weight / std::sqrt(static_cast<double>(std::max(inputs.words.size(), kFewestWords)));
}

}  // namespace

OnlineProbit::OnlineProbit(const Prior& prior) : prior_(prior), means_(prior.means) {
  for (size_t i = 0; i < kInputs; ++i) covariance_[i][i] = prior.variances[i];
  words_.fill({0, static_cast<float>(prior.word_variance)});
}

OnlineProbit::Belief OnlineProbit::belief_at(const Inputs& inputs) const {
  Belief belief;
  for (size_t i = 0; i < kInputs; ++i) {
    for (size_t j = 0; j < kInputs; ++j) belief.spread[i] += covariance_[i][j] * inputs.dense[j];
    belief.mean += means_[i] * inputs.dense[i];
    belief.variance += belief.spread[i] * inputs.dense[i];
  }
  const double each = weight_of_each(inputs);
  for (const uint32_t hash : inputs.words) {
    belief.mean += each * words_[hash % kWords].mean;
    belief.variance += each * each * words_[hash % kWords].variance;
  }
  return belief;
}

double OnlineProbit::predict(const Inputs& inputs) const {
  const Belief belief = belief_at(inputs);
  return normal_below(belief.mean / std::sqrt(belief.variance));
}

void OnlineProbit::learn(const Inputs& inputs, bool label) {
  const Belief belief = belief_at(inputs);
  const double sign = label ? 1 : -1;
  const double margin = std::clamp(sign * belief.mean / std::sqrt(belief.variance), -6.0, 6.0);
  const double surprise = normal_density(margin) / normal_below(margin);
  const double step = sign * surprise / std::sqrt(belief.variance);
  const double shrinking = surprise * (surprise + margin) / belief.variance;
  for (size_t i = 0; i < kInputs; ++i) {
    means_[i] += step * belief.spread[i];
    for (size_t j = 0; j < kInputs; ++j) {
      const double narrowed = covariance_[i][j] - shrinking * belief.spread[i] * belief.spread[j];
      covariance_[i][j] = std::lerp(narrowed, i == j ? prior_.variances[i] : 0, kFading);
    }
  }
  const double each = weight_of_each(inputs);
  for (const uint32_t hash : inputs.words) {
    Word& word = words_[hash % kWords];
    const double spread = each * word.variance;
    word.mean += static_cast<float>(step * spread);
    word.variance =
        static_cast<float>(std::lerp(word.variance - shrinking * spread * spread, prior_.word_variance, kWordFading));
  }
}

}  // namespace reckon::reasoning
