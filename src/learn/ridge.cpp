#include "learn/ridge.h"

#include <numeric>
#include <utility>

namespace reckon::learn {
namespace {

using classify::ReasoningFeatures;
using Vector = std::vector<double>;  // The bias, the dense weights, and the sparse ones.

constexpr size_t kMostSteps = 80;
constexpr double kEnough = 1e-7;

// Inputs are centred, without which the n-grams that every text has would slow the solver tenfold.
struct Problem {
  std::span<const Sample> samples;
  size_t dense;
  bool has_sparse;
  Vector means;

  [[nodiscard]] double product(const ReasoningFeatures& cues, const Vector& weights) const {
    double sum = std::inner_product(cues.dense.begin(), cues.dense.end(), weights.begin(), 0.0);
    for (size_t i = 0; has_sparse && i < cues.sparse.size(); ++i)
      sum += weights[dense + cues.sparse[i].bucket] * cues.sparse[i].weight;
    return sum;
  }

  void add(const ReasoningFeatures& cues, double factor, Vector& sums) const {
    for (size_t i = 0; i < dense; ++i) sums[i] += factor * cues.dense[i];
    for (size_t i = 0; has_sparse && i < cues.sparse.size(); ++i)
      sums[dense + cues.sparse[i].bucket] += factor * cues.sparse[i].weight;
  }
};

double dot(const Vector& a, const Vector& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

}  // namespace

classify::LinearHead fit_ridge(std::span<const Sample> samples, Penalties penalties) {
  Problem problem{samples, samples[0].cues->dense.size(), penalties.sparse > 0};
  const size_t size = problem.dense + (problem.has_sparse ? ReasoningFeatures::kSparse : 0);
  const auto penalty = [&](size_t i) { return i < problem.dense ? penalties.dense : penalties.sparse; };
  double total = 0;
  double mean = 0;
  for (const Sample& sample : samples) mean += (sample.target - mean) * sample.weight / (total += sample.weight);
  problem.means.resize(size);
  Vector residual(size);
  for (const Sample& sample : samples) {
    problem.add(*sample.cues, sample.weight / total, problem.means);
    problem.add(*sample.cues, sample.weight * (sample.target - mean), residual);
  }
  Vector weights(size);
  Vector direction = residual;
  double squares = dot(residual, residual);
  const double at_first = squares;
  for (size_t step = 0; step < kMostSteps && squares > kEnough * at_first; ++step) {
    Vector pulled(size);
    const double offset = dot(problem.means, direction);
    for (const Sample& sample : samples)
      problem.add(*sample.cues, sample.weight * (problem.product(*sample.cues, direction) - offset), pulled);
    for (size_t i = 0; i < size; ++i) pulled[i] += penalty(i) * direction[i];
    const double length = squares / dot(direction, pulled);
    for (size_t i = 0; i < size; ++i) {
      weights[i] += length * direction[i];
      residual[i] -= length * pulled[i];
    }
    const double before = std::exchange(squares, dot(residual, residual));
    for (size_t i = 0; i < size; ++i) direction[i] = residual[i] + squares / before * direction[i];
  }
  const auto middle = weights.begin() + static_cast<ptrdiff_t>(problem.dense);
  return {{middle, weights.end()}, {weights.begin(), middle}, static_cast<float>(mean - dot(problem.means, weights))};
}

}  // namespace reckon::learn
