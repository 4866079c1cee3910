#include "encoder/linear.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/pack.h"

namespace reckon::encoder {

using kernels::kGroup;
using kernels::padded;

void Operand::reserve(size_t widest) {
  kernels::grow(floats_, kBlockRows * widest);
  kernels::grow(bytes_, kBlockRows * widest);
  kernels::grow(scales_, kBlockRows * widest / kGroup);
}

Linear::Linear(Arithmetic arithmetic, std::span<const Slice> slices, const store::TensorFile& file)
    : arithmetic_(arithmetic), inputs_(padded(slices[0].weights->shape[1])) {
  size_t outputs = 0;
  for (const Slice& slice : slices) outputs += padded(slice.count);
  const bool is_int8 = arithmetic.precision == Precision::kInt8;
  bias_.resize(outputs);
  scales_.resize(is_int8 ? outputs : 0);
  blocks_.resize(is_int8 ? outputs / kernels::kPanel * inputs_ / kGroup : 0);
  panels_.resize(is_int8 ? 0 : outputs * inputs_);

  kernels::Buffer<float> row(inputs_);
  size_t first_output = 0;
  for (const Slice& slice : slices) {
    const size_t width = slice.weights->shape[1];
    if (slice.bias != nullptr) slice.bias->read(slice.first, {&bias_[first_output], slice.count});
    for (size_t i = 0; i < slice.count; ++i) {
      const size_t output = first_output + i;
      std::fill(row.begin() + static_cast<ptrdiff_t>(width), row.end(), 0.0F);
      slice.weights->read((slice.first + i) * width, {row.data(), width});
      unsigned unusable = 0;
      for (float& weight : row) {
        unusable |= std::abs(weight) < 1e15F ? 0 : 1;
        weight *= slice.factor;
      }
      if (unusable != 0)
        file.reject(concat("tensor ", quote(slice.weights->name), " holds values that are not finite"));
      bias_[output] *= slice.factor;
      if (is_int8) {
        scales_[output] = kernels::pack_int8_row(*arithmetic.kernels, row, output, blocks_.data());
      } else {
        kernels::pack_f32_row(*arithmetic.kernels, row, output, panels_.data());
      }
    }
    first_output += padded(slice.count);
  }
  file.release_pages();
}

void Linear::prepare(const float* row, kernels::Activation activation, size_t index, Operand& operand) const {
  const size_t groups = inputs_ / kGroup;
  if (arithmetic_.precision == Precision::kInt8) {
    arithmetic_.kernels->quantize(row, groups, activation, &operand.bytes_[index * inputs_],
                                  &operand.scales_[index * groups]);
  } else {
    arithmetic_.kernels->activate(row, groups, activation, &operand.floats_[index * inputs_]);
  }
}

void Linear::multiply(const Operand& operand, size_t rows, float* out) const {
  if (arithmetic_.precision == Precision::kInt8) {
    arithmetic_.kernels->multiply_int8({operand.bytes_.data(), operand.scales_.data(), rows},
                                       {blocks_.data(), scales_.data(), bias_.data(), outputs(), inputs_ / kGroup},
                                       out);
  } else {
    arithmetic_.kernels->multiply_f32(operand.floats_.data(), rows, {panels_.data(), bias_.data(), outputs(), inputs_},
                                      out);
  }
}

}  // namespace reckon::encoder
