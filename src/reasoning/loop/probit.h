// Bayesian probit regression that learns from one example at a time, by assumed density filtering. A few dense inputs
// have a full covariance, and hashed words have a variance each. What it is unsure of, it predicts nearer to a half.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace reckon::reasoning {

class OnlineProbit {
 public:
  static constexpr size_t kInputs = 14;
  static constexpr size_t kWords = 2048;
  using Dense = std::array<double, kInputs>;

  struct Inputs {
    Dense dense;
    std::span<const uint32_t> words;
    double words_weight = 1;
  };

  // What is believed of the weights before any example. A word's weight has a mean of 0.
  struct Prior {
    Dense means;
    Dense variances;
    double word_variance;  // Of a text's words together.
  };

  explicit OnlineProbit(const Prior& prior);

  [[nodiscard]] double predict(const Inputs& inputs) const;
  // Each example also gives back a little of the prior's uncertainty, so that old ones fade.
  void learn(const Inputs& inputs, bool label);

 private:
  struct Word {
    float mean;
    float variance;
  };
  struct Belief {
    double mean = 0;
    double variance = 1;
    Dense spread{};  // The covariance times the inputs.
  };

  [[nodiscard]] Belief belief_at(const Inputs& inputs) const;

  Prior prior_;
  Dense means_;
  std::array<Dense, kInputs> covariance_{};
  std::array<Word, kWords> words_;
};

}  // namespace reckon::reasoning
