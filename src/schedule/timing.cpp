#include "schedule/timing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace reckon::schedule {
namespace {

constexpr double kMemory = 0.99;
constexpr double kPriorStrength = 0.5;
constexpr double kLeastWeight = 0.02;
constexpr double kMostWeight = 1000;

}  // namespace

// A few sweeps of coordinate descent from the last weights are enough, since the sums change slowly.
void OnlineFit::learn(const Terms& terms, double value, double doubt) {
  for (size_t i = 0; i < 3; ++i) {
    sums_[i] = kMemory * sums_[i] + terms[i] * value / (doubt * doubt);
    for (size_t j = 0; j < 3; ++j) products_[i][j] = kMemory * products_[i][j] + terms[i] * terms[j] / (doubt * doubt);
  }
  for (size_t turn = 0; turn < 12; ++turn) {
    const size_t i = turn % 3;
    double rest = sums_[i] + kPriorStrength;
    for (size_t j = 0; j < 3; ++j) rest -= j != i ? products_[i][j] * weights_[j] : 0;
    weights_[i] = std::clamp(rest / (products_[i][i] + kPriorStrength), kLeastWeight, kMostWeight);
  }
}

double Timing::work(double fresh, double cached) const { return prefill(fresh, cached) - prefill(0, 0); }

// One stall must not teach that a replica is slow, so a sample counts for no more than a few times its prediction.
void Timing::learn_prefill(double fresh, double cached, double time) {
  const double expected = prefill(fresh, cached);
  prefill_.learn(prefill_terms(fresh, cached), std::min(time, 4 * expected + 0.2), 0.1 + expected / 4);
}

void Timing::learn_transfer(double fresh, double time) {
  const double expected = transfer(fresh);
  transfer_.learn(transfer_terms(fresh), std::min(time, 4 * expected + 0.2), 0.1 + expected / 4);
}

void Timing::learn_step(double requests, double context, double time) {
  const double expected = step(requests, context);
  step_.learn(step_terms(requests, context), std::min(time, 3 * expected), expected / 2);
}

// A float's bits are a logarithm that is linear between powers of two.
double OutputLengths::place_of(double tokens) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(std::max(tokens, 1.0))) - std::bit_cast<uint32_t>(1.0F);
  return std::min(static_cast<double>(bits) * kBinsPerDoubling / (1 << 23), kBins - 1e-6);
}

OutputLengths::OutputLengths(double usual) : mean_(usual) {
  for (size_t bin = 0; bin < kBins; ++bin)
    counts_[bin] = std::exp(-std::pow((static_cast<double>(bin) - place_of(usual)) / 8, 2));
  sum_up();
}

void OutputLengths::sum_up() {
  for (size_t bin = 0; bin < kBins; ++bin) below_[bin + 1] = below_[bin] + (counts_[bin] *= 0.99);
  for (double& share : below_) share /= below_.back();
}

void OutputLengths::learn(double tokens) {
  constexpr size_t kBetweenSums = 16;
  ++counts_[static_cast<size_t>(place_of(tokens))];
  mean_ += (tokens - mean_) / static_cast<double>(std::min<size_t>(++samples_ + 10, 500));
  if (samples_ % kBetweenSums == 0) sum_up();
}

double OutputLengths::share_below(double tokens) const {
  const double place = place_of(tokens);
  const auto bin = static_cast<size_t>(place);
  return below_[bin] + (below_[bin + 1] - below_[bin]) * (place - static_cast<double>(bin));
}

}  // namespace reckon::schedule
