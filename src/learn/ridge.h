#pragma once

#include "classify/reasoning_model.h"

namespace reckon::learn {

struct Sample {
  const classify::ReasoningFeatures* cues;
  float target;
  float weight = 1;
};

struct Penalties {
  double sparse;  // 0: the head gets no n-grams.
  double dense;
};

// Weighted least squares by conjugate gradients. The bias has no penalty. There must be a sample.
classify::LinearHead fit_ridge(std::span<const Sample> samples, Penalties penalties);

}  // namespace reckon::learn
