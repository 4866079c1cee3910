// A linear layer, and the rows that it multiplies, in either precision.
#pragma once

#include <memory>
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
    // A low-rank adapter, if there is one: up * down is added to the weights.
    const store::Tensor* up = nullptr;
    const store::Tensor* down = nullptr;
  };

  Linear() = default;
  Linear(Arithmetic arithmetic, std::span<const Slice> slices, const store::TensorFile& file);
  // Refers to what packed() gave for the same slices, which must start on a cache line.
  Linear(Arithmetic arithmetic, std::span<const Slice> slices, std::string_view packed);

  // The biases, the scales and then the weights. The bytes stay where they are when the Linear is moved.
  [[nodiscard]] std::string_view packed() const { return packed_; }
  static size_t packed_bytes(Precision precision, std::span<const Slice> slices);

  [[nodiscard]] size_t outputs() const { return outputs_; }  // With the padding.

  // Applies the activation to one input row and stores it as row `index` of the operand.
  void prepare(const float* row, kernels::Activation activation, size_t index, Operand& operand) const;
  void multiply(const Operand& operand, size_t rows, float* out) const;

 private:
  Arithmetic arithmetic_{};
  size_t inputs_ = 0;
  size_t outputs_ = 0;
  std::string_view packed_;
  std::unique_ptr<kernels::Buffer<float>> owned_;
};

}  // namespace reckon::encoder
