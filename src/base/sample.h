#pragma once

#include <algorithm>
#include <cmath>

namespace reckon {

// A running mean and variance.
struct Sample {
  double count = 0;
  double mean = 0;
  double variance = 0;

  // Past `most` values, the older ones fade.
  void add(double value, double most = INFINITY) {
    count = std::min(count + 1, most);
    const double step = value - mean;
    mean += step / count;
    variance += (step * (value - mean) - variance) / count;
  }
};

// The standard error of the difference of two means.
inline double error_of_difference(const Sample& a, const Sample& b) {
  return std::sqrt(a.variance / std::max(a.count - 1, 1.0) + b.variance / std::max(b.count - 1, 1.0));
}

}  // namespace reckon
