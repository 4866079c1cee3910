#include "encoder/linear.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/pack.h"

namespace reckon::encoder {
namespace {

using kernels::kGroup;
using kernels::padded;
using kernels::WeightBlock;

size_t inputs_of(std::span<const Linear::Slice> slices) { return padded(slices[0].weights->shape[1]); }

size_t outputs_of(std::span<const Linear::Slice> slices) {
  size_t outputs = 0;
  for (const Linear::Slice& slice : slices) outputs += padded(slice.count);
  return outputs;
}

void add_low_rank(std::span<const float> up, std::span<const float> down, std::span<float> row) {
  for (size_t rank = 0; rank < up.size(); ++rank) {
    for (size_t i = 0; i < row.size(); ++i) row[i] += up[rank] * down[rank * row.size() + i];
  }
}

}  // namespace

void Operand::reserve(size_t widest) {
  kernels::grow(floats_, kBlockRows * widest);
  kernels::grow(bytes_, kBlockRows * widest);
  kernels::grow(scales_, kBlockRows * widest / kGroup);
}

size_t Linear::packed_bytes(Precision precision, std::span<const Slice> slices) {
  const size_t per_group =
      precision == Precision::kInt8 ? sizeof(WeightBlock) / kernels::kPanel : kGroup * sizeof(float);
  return outputs_of(slices) * (2 * sizeof(float) + inputs_of(slices) / kGroup * per_group);
}

Linear::Linear(Arithmetic arithmetic, std::span<const Slice> slices, std::string_view packed)
    : arithmetic_(arithmetic), inputs_(inputs_of(slices)), outputs_(outputs_of(slices)), packed_(packed) {}

Linear::Linear(Arithmetic arithmetic, std::span<const Slice> slices, const store::TensorFile& file)
    : Linear(arithmetic, slices, "") {
  owned_ = std::make_unique<kernels::Buffer<float>>(packed_bytes(arithmetic.precision, slices) / sizeof(float));
  packed_ = {reinterpret_cast<const char*>(owned_->data()), owned_->size() * sizeof(float)};
  float* bias = owned_->data();
  float* scales = bias + outputs_;
  float* weights = scales + outputs_;

  kernels::Buffer<float> row(inputs_);
  size_t first_output = 0;
  for (const Slice& slice : slices) {
    const size_t width = slice.weights->shape[1];
    const std::vector<float> down = slice.down != nullptr ? slice.down->floats() : std::vector<float>();
    std::vector<float> up(down.size() / width);
    if (slice.bias != nullptr) slice.bias->read(slice.first, {bias + first_output, slice.count});
    for (size_t i = 0; i < slice.count; ++i) {
      const size_t output = first_output + i;
      std::fill(row.begin() + static_cast<ptrdiff_t>(width), row.end(), 0.0F);
      slice.weights->read((slice.first + i) * width, {row.data(), width});
      if (slice.up != nullptr) slice.up->read((slice.first + i) * up.size(), up);
      add_low_rank(up, down, {row.data(), width});
      unsigned unusable = 0;
      for (float& weight : row) {
        unusable |= std::abs(weight) < 1e15F ? 0 : 1;
        weight *= slice.factor;
      }
      if (unusable != 0)
        file.reject(concat("tensor ", quote(slice.weights->name), " holds values that are not finite"));
      bias[output] *= slice.factor;
      if (arithmetic.precision == Precision::kInt8) {
        scales[output] =
            kernels::pack_int8_row(*arithmetic.kernels, row, output, reinterpret_cast<WeightBlock*>(weights));
      } else {
        kernels::pack_f32_row(*arithmetic.kernels, row, output, weights);
      }
    }
    first_output += padded(slice.count);
  }
  file.release_pages();
}

void Linear::prepare(const float* row, kernels::Activation activation, size_t index, Operand& operand) const {
  const size_t groups = inputs_ / kGroup;
  if (arithmetic_.precision == Precision::kInt8) {
    const size_t slot = kernels::slot_of_row(index, groups);
    arithmetic_.kernels->quantize(row, groups, activation, &operand.bytes_[slot * kGroup], &operand.scales_[slot]);
  } else {
    arithmetic_.kernels->activate(row, groups, activation, &operand.floats_[index * inputs_]);
  }
}

void Linear::multiply(const Operand& operand, size_t rows, float* out) const {
  const auto* bias = reinterpret_cast<const float*>(packed_.data());
  const float* scales = bias + outputs_;
  const float* weights = scales + outputs_;
  if (arithmetic_.precision == Precision::kInt8) {
    arithmetic_.kernels->multiply_int8(
        {operand.bytes_.data(), operand.scales_.data(), rows},
        {reinterpret_cast<const WeightBlock*>(weights), scales, bias, outputs_, inputs_ / kGroup}, out);
  } else {
    arithmetic_.kernels->multiply_f32(operand.floats_.data(), rows, {weights, bias, outputs_, inputs_}, out);
  }
}

}  // namespace reckon::encoder
