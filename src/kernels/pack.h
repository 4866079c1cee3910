// Lays weights out as the kernels read them.
#pragma once

#include <span>

#include "kernels/kernels.h"

namespace reckon::kernels {

// Both take one output's weights, padded to whole groups, and write them into a zeroed matrix.

// Overwrites `row`, and returns the output's scale.
float pack_int8_row(const KernelSet& set, std::span<float> row, size_t output, WeightBlock* blocks);

void pack_f32_row(const KernelSet& set, std::span<const float> row, size_t output, float* panels);

}  // namespace reckon::kernels
