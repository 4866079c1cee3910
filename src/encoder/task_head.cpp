#include "encoder/task_head.h"

namespace reckon::encoder {

std::vector<std::vector<float>> TaskHead::logits(const Hidden& hidden) const {
  Hidden input = hidden;
  std::vector<float> mean;
  if (pooling == Pooling::kMean) {
    mean = hidden.mean();
    mean.resize(hidden.stride);
    input.rows = mean.data();
  }
  if (pooling != Pooling::kNone) input.tokens = std::min<size_t>(hidden.tokens, 1);

  Operand operand;
  operand.reserve(input.stride);
  kernels::Buffer<float> middle(kBlockRows * input.stride);
  kernels::Buffer<float> out(kBlockRows * classifier.outputs());
  std::vector<std::vector<float>> rows;
  for (size_t first = 0; first < input.tokens; first += kBlockRows) {
    const size_t count = std::min(kBlockRows, input.tokens - first);
    const auto multiply = [&](const Linear& linear, const float* from, float* to) {
      for (size_t r = 0; r < count; ++r)
        linear.prepare(from + r * input.stride, kernels::Activation::kNone, r, operand);
      linear.multiply(operand, count, to);
    };
    const float* block = input.rows + first * input.stride;
    if (dense) {
      multiply(*dense, block, middle.data());
      for (float& value : std::span(middle).first(count * input.stride)) value = activation(value);
      for (size_t r = 0; r < count && norm; ++r)
        kernels->add_normalize(&middle[r * input.stride], nullptr, norm->view(), &middle[r * input.stride]);
      block = middle.data();
    }
    multiply(classifier, block, out.data());
    for (size_t r = 0; r < count; ++r)
      rows.emplace_back(&out[r * classifier.outputs()], &out[r * classifier.outputs()] + labels);
  }
  return rows;
}

}  // namespace reckon::encoder
