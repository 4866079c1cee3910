#pragma once

#include <algorithm>
#include <cmath>

namespace reckon::reasoning {

constexpr double kZ95 = 1.96;

struct Interval {
  double low = 0;
  double mean = 0;
  double high = 0;
};

// Wilson's interval for a proportion. With no trials it is all of [0, 1].
inline Interval proportion(double hits, double trials, double z = kZ95) {
  const double middle = (hits + z * z / 2) / (trials + z * z);
  const double spread = trials > 0 ? std::max(hits * (trials - hits) / trials, 0.0) : 0;
  const double margin = z * std::sqrt(spread + z * z / 4) / (trials + z * z);
  return {std::max(middle - margin, 0.0), trials > 0 ? hits / trials : 0.5, std::min(middle + margin, 1.0)};
}

}  // namespace reckon::reasoning
