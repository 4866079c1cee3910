#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "learn/fit.h"

namespace reckon::learn {
namespace {

constexpr size_t kUnits = 384;
constexpr size_t kBatch = 128;
constexpr size_t kEpochs = 16;
constexpr size_t kFewestSteps = 300;
constexpr float kRate = 3e-3F;
constexpr float kDecay = 0.1F;
constexpr float kDropout = 0.4F;

// Embeddings have unit length, so their values are small; the first layer learns as if they were this much larger.
constexpr float kInputGain = 10;

// One tensor's gradient, and its state in AdamW.
class Learner {
 public:
  Learner(std::vector<float>& values, float gain)
      : values_(values), gain_(gain), gradient_(values.size()), mean_(values.size()), variance_(values.size()) {}

  void add(size_t row, float factor, std::span<const float> input) {
    float* to = &gradient_[row * input.size()];
    for (size_t i = 0; i < input.size(); ++i) to[i] += factor * input[i];
  }

  void step(float rate) {
    for (size_t i = 0; i < values_.size(); ++i) {
      const float gradient = gradient_[i] + 1e-15F;  // Keeps the averages of idle units from going subnormal.
      gradient_[i] = 0;
      mean_[i] += 0.1F * (gradient - mean_[i]);
      variance_[i] += 0.01F * (gradient * gradient - variance_[i]);
      values_[i] -= rate * (gain_ * mean_[i] / (std::sqrt(variance_[i]) + 1e-6F) + kDecay * values_[i]);
    }
  }

 private:
  std::vector<float>& values_;
  float gain_;
  std::vector<float> gradient_;
  std::vector<float> mean_;
  std::vector<float> variance_;
};

std::vector<float> random_matrix(size_t rows, size_t columns, float gain, Random& random) {
  std::vector<float> values(rows * columns);
  const float bound = gain * std::sqrt(6.0F / static_cast<float>(rows + columns));
  for (float& value : values) value = (2 * random.unit() - 1) * bound;
  return values;
}

}  // namespace

classify::Head fit_head(std::span<const TrainingRow> rows, size_t labels) {
  Random random(1);
  classify::Head head{random_matrix(kUnits, rows[0].embedding.size(), kInputGain, random), std::vector<float>(kUnits),
                      random_matrix(labels, kUnits, 1, random), std::vector<float>(labels)};
  Learner hidden(head.hidden, kInputGain);
  Learner hidden_bias(head.hidden_bias, 1);
  Learner output(head.output, 1);
  Learner output_bias(head.output_bias, 1);
  const float one[] = {1};

  const auto learn_from = [&](const TrainingRow& row) {
    std::vector<float> units = head.units(row.embedding);
    for (float& unit : units) unit *= random.unit() < kDropout ? 0 : 1 / (1 - kDropout);
    std::vector<float> errors = classify::softmax(head.score_units(units));
    errors[row.label] -= 1;
    for (size_t label = 0; label < labels; ++label) {
      errors[label] *= row.weight;
      output.add(label, errors[label], units);
      output_bias.add(label, errors[label], one);
    }
    for (size_t unit = 0; unit < kUnits; ++unit) {
      if (units[unit] == 0) continue;
      float error = 0;
      for (size_t label = 0; label < labels; ++label) error += errors[label] * head.output[label * kUnits + unit];
      hidden.add(unit, error, row.embedding);
      hidden_bias.add(unit, error, one);
    }
  };

  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  const size_t steps = std::max(kFewestSteps, kEpochs * rows.size() / kBatch);
  for (size_t step = 0; step < steps; ++step) {
    for (size_t i = step * kBatch; i < (step + 1) * kBatch; ++i) {
      if (i % rows.size() == 0) random.shuffle(order);
      learn_from(rows[order[i % rows.size()]]);
    }
    const float rate = kRate * static_cast<float>(steps - step) / static_cast<float>(steps);
    for (Learner* learner : {&hidden, &hidden_bias, &output, &output_bias}) learner->step(rate);
  }
  return head;
}

}  // namespace reckon::learn
