// Finds the most saving threshold whose estimated loss is within an allowance. A request's risk is the predicted chance
// that thinking would change its answer for the better, and those under the threshold are served without thinking.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace reckon::reasoning {

class RiskThreshold {
 public:
  struct Cut {
    double position = 0;  // In bins. A fraction is the share of that bin's requests that is under it.
    double share = 0;     // Of the requests.

    // `chance` is uniform in [0, 1).
    [[nodiscard]] bool passes(double risk, double chance) const {
      return static_cast<double>(bin_of(risk)) + chance < position;
    }
  };

  void add_request(double risk);
  // `loss` is what the risk predicted, as it turned out.
  void add_comparison(double risk, double loss);
  // The predictions change as the model learns, so requests fade faster than comparisons.
  void fade(double requests_factor, double comparisons_factor);

  // The risk as the comparisons near it correct it.
  [[nodiscard]] double corrected(double risk) const { return std::min(risk * scale_at(bin_of(risk)), 1.0); }
  // `allowance` is a loss for each request.
  [[nodiscard]] Cut cut(double allowance) const;

 private:
  static constexpr size_t kBins = 48;

  struct Bin {
    double requests = 0;
    double risk = 0;
    double predicted = 0;  // Of the comparisons, as is the next.
    double found = 0;
  };

  static size_t bin_of(double risk);
  [[nodiscard]] double scale_at(size_t bin) const;

  std::array<Bin, kBins> bins_{};
};

}  // namespace reckon::reasoning
