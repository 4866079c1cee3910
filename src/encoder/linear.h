// A linear layer, and the rows that it multiplies, in either precision.
#pragma once

#include <span>

#include "kernels/buffer.h"
#include "kernels/kernels.h"
#include "store/safetensors.h"

namespace reckon::encoder {

enum class Precision : uint8_t { kInt8, kF32 };

struct Arithmetic {
  const kernels::KernelSet* kernels;
  Precision precision;
};

// Rows go through a layer this many at a time, so that they stay in the second-level cache from step to step.
constexpr size_t kBlockRows = 48;

// One block of rows, in the form that a Linear reads.
class Operand {
 public:
  void reserve(size_t widest);

 private:
  friend class Linear;

  kernels::Buffer<float> floats_;
  kernels::Buffer<uint8_t> bytes_;
  kernels::Buffer<float> scales_;
};

class Linear {
 public:
  // Some outputs of a checkpoint's [outputs, inputs] matrix. Slices are stacked, each padded to whole groups.
  struct Slice {
    const store::Tensor* weights;
    const store::Tensor* bias;  // May be null.
    size_t first;
    size_t count;
    float factor = 1;
  };

  Linear() = default;
  Linear(Arithmetic arithmetic, std::span<const Slice> slices, const store::TensorFile& file);

  // Both are padded.
  [[nodiscard]] size_t inputs() const { return inputs_; }
  [[nodiscard]] size_t outputs() const { return bias_.size(); }

  // Applies the activation to one input row and stores it as row `index` of the operand.
  void prepare(const float* row, kernels::Activation activation, size_t index, Operand& operand) const;
  void multiply(const Operand& operand, size_t rows, float* out) const;

 private:
  Arithmetic arithmetic_{};
  size_t inputs_ = 0;
  kernels::Buffer<float> bias_;
  kernels::Buffer<float> scales_;
  kernels::Buffer<kernels::WeightBlock> blocks_;
  kernels::Buffer<float> panels_;
};

}  // namespace reckon::encoder
