// Runs on any processor, and states the int8 product in its plainest form.
#define RECKON_LANES 4
#include "kernels/f32_kernels.h"
#include "kernels/row_kernels.h"

namespace reckon::kernels {
namespace {

void store_bytes(const Group& group, uint8_t* to) {
  for (size_t i = 0; i < kGroup; ++i) to[i] = static_cast<uint8_t>(bits(group.part[i / kLanes])[i % kLanes]);
}

void add_block(const uint8_t* values, float scale, const WeightBlock& block, float* totals) {
  int32_t sums[kPanel] = {};
  for (size_t quad = 0; quad < kQuads; ++quad) {
    for (size_t column = 0; column < kPanel; ++column) {
      for (size_t k = 0; k < 4; ++k) sums[column] += (values[quad * 4 + k] - 128) * block.quads[quad][column][k];
    }
  }
  for (size_t column = 0; column < kPanel; ++column) totals[column] += static_cast<float>(sums[column]) * scale;
}

void multiply_int8(const Int8Rows& rows, const Int8Matrix& m, float* out) {
  for (size_t column = 0; column < m.outputs; column += kPanel) {
    const WeightBlock* panel = m.blocks + column / kPanel * m.groups;
    for (size_t row = 0; row < rows.count; ++row) {
      float totals[kPanel] = {};
      for (size_t g = 0; g < m.groups; ++g) {
        const size_t slot = slot_of_row(row, m.groups) + g * kTileRows;
        add_block(rows.values + slot * kGroup, rows.scales[slot], panel[g], totals);
      }
      for (size_t i = column; i < column + kPanel; ++i) {
        out[row * m.outputs + i] = totals[i - column] * m.scales[i] + m.bias[i];
      }
    }
  }
}

}  // namespace

const KernelSet kPortable = {"portable",    kF32Panel,    rotate,        activate, quantize<store_bytes>,
                             multiply_int8, multiply_f32, add_normalize, attend,   attend};

}  // namespace reckon::kernels
