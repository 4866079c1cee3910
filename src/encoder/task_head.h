// What a classifier has on top of its transformer. It is small, so it stays in f32.
#pragma once

#include <optional>

#include "encoder/pass.h"

namespace reckon::encoder {

enum class Pooling : uint8_t { kNone, kFirst, kMean };

struct TaskHead {
  const kernels::KernelSet* kernels;
  Pooling pooling;
  std::optional<Linear> dense;
  float (*activation)(float) = nullptr;
  std::optional<LayerNorm> norm;
  Linear classifier;
  size_t labels = 0;
  bool labels_exclude_each_other = true;

  // A row of logits for the text, or with no pooling, one for each token.
  [[nodiscard]] std::vector<std::vector<float>> logits(const Hidden& hidden) const;
};

}  // namespace reckon::encoder
