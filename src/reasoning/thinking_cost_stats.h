// What serving has taught about one tenant's traffic on one model. Safe to use from many threads.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "base/ids.h"
#include "classify/reasoning_model.h"

namespace reckon::reasoning {

class ThinkingCostStats {
 public:
  struct Key {
    TenantId tenant;
    std::string model;
    auto operator<=>(const Key&) const = default;
  };

  // A cost factor as it is stored and shared.
  struct Factor {
    Key key;
    double log_factor;
    uint64_t replies;  // That it was learnt from.
  };

  // How much longer this model thinks than the shipped predictor expects.
  float cost_factor(const Key& key);
  void learn_cost(const Key& key, float predicted, float actual);

  // Counts the score, and gives the price at which this share of recent requests would think.
  double price_for_share(const Key& key, float score, double share, double at_first);

  [[nodiscard]] std::vector<Factor> factors();
  void take(const Factor& factor);  // If it was learnt from more replies than the one here.

  void forget(TenantId tenant);

 private:
  static constexpr size_t kMostKeys = 16'384;
  static constexpr size_t kBins = 256;

  struct Stats {
    double log_factor = 0;
    uint64_t replies = 0;
    std::array<float, kBins> scores{};
    float counted = 0;
  };

  Stats& at(const Key& key);

  std::mutex mutex_;
  std::map<Key, Stats> stats_;
};

}  // namespace reckon::reasoning
