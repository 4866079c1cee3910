// How long a model thinks, and the budget that only runaway thinking would reach.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

namespace reckon::reasoning {

class ThinkingLengths {
 public:
  // Only for replies that came to an answer: closing the others early loses nothing.
  void add(double tokens) {
    ++counts_[static_cast<size_t>(std::clamp(kBinsPerDoubling * std::log2(tokens + 1), 0.0, kBins - 1.0))];
    ++count_;
  }

  void fade(double factor) {
    for (double& count : counts_) count *= factor;
    count_ *= factor;
  }

  // The least that at most this share of the replies would pass. 0 while too few have been seen to know of one.
  [[nodiscard]] size_t budget(double share) const {
    double room = share * (count_ + 1) - 1;
    if (room < 0) return 0;
    size_t bin = kBins - 1;
    for (; bin > 0 && counts_[bin] <= room; --bin) room -= counts_[bin];
    return static_cast<size_t>(std::exp2(static_cast<double>(bin + 1) / kBinsPerDoubling));
  }

 private:
  static constexpr size_t kBins = 80;
  static constexpr double kBinsPerDoubling = 4;

  std::array<double, kBins> counts_{};
  double count_ = 0;
};

}  // namespace reckon::reasoning
