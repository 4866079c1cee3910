// What is learnt while serving: how long a replica takes, and how long replies are. Times are in seconds.
#pragma once

#include <array>
#include <cstddef>

namespace reckon::schedule {

// A sum of three terms with weights that stay above zero, fitted to recent samples and drawn towards a prior.
class OnlineFit {
 public:
  using Terms = std::array<double, 3>;

  [[nodiscard]] double predict(const Terms& terms) const {
    return weights_[0] * terms[0] + weights_[1] * terms[1] + weights_[2] * terms[2];
  }
  [[nodiscard]] double weight(size_t term) const { return weights_[term]; }
  // The terms are scaled so that the prior has a weight of one for each. `doubt` is a sample's usual error.
  void learn(const Terms& terms, double value, double doubt);

 private:
  Terms weights_{1, 1, 1};
  std::array<Terms, 3> products_{};
  Terms sums_{};
};

class Timing {
 public:
  [[nodiscard]] double prefill(double fresh, double cached) const {
    return prefill_.predict(prefill_terms(fresh, cached));
  }
  // Of that, what other requests have to wait for.
  [[nodiscard]] double work(double fresh, double cached) const;
  [[nodiscard]] double step(double requests, double context) const {
    return step_.predict(step_terms(requests, context));
  }
  // From a prefill replica's reply to the first token of the replica that fetches its blocks.
  [[nodiscard]] double transfer(double fresh) const { return transfer_.predict(transfer_terms(fresh)); }

  void learn_transfer(double fresh, double time);
  void learn_prefill(double fresh, double cached, double time);
  void learn_step(double requests, double context, double time);

 private:
  // The priors are those of a 7B model on one H100.
  static OnlineFit::Terms prefill_terms(double fresh, double cached) {
    return {0.015, 20e-6 * fresh, 1e-9 * fresh * (cached + fresh / 2)};
  }
  static OnlineFit::Terms step_terms(double requests, double context) {
    return {0.008, 30e-6 * requests, 2e-8 * context};
  }
  static OnlineFit::Terms transfer_terms(double fresh) { return {0.02, 3e-6 * fresh, 0}; }

  OnlineFit prefill_;
  OnlineFit transfer_;
  OnlineFit step_;
};

// How long one model's replies are, with thinking or without.
class OutputLengths {
 public:
  explicit OutputLengths(double usual);  // A first guess.

  void learn(double tokens);
  [[nodiscard]] double share_below(double tokens) const;
  [[nodiscard]] double mean() const { return mean_; }

 private:
  static constexpr size_t kBinsPerDoubling = 4;
  static constexpr size_t kBins = 18 * kBinsPerDoubling;

  static double place_of(double tokens);
  void sum_up();

  std::array<double, kBins> counts_{};
  std::array<double, kBins + 1> below_{};
  double mean_;
  size_t samples_ = 0;
};

}  // namespace reckon::schedule
