// Arm with the dot-product extension. `make test-arm` runs it under qemu.
#include <arm_neon.h>

#define RECKON_LANES 4
#include "kernels/f32_kernels.h"
#include "kernels/row_kernels.h"

namespace reckon::kernels {
namespace {

constexpr size_t kPanelVectors = kPanel / kLanes;

RECKON_INLINE void store_bytes(const Group& group, uint8_t* to) {
  const auto low_halves = [&](size_t i) {
    return vreinterpretq_u8_u16(
        vuzp1q_u16(vreinterpretq_u16_f32(group.part[i]), vreinterpretq_u16_f32(group.part[i + 1])));
  };
  RECKON_UNROLL
  for (size_t i = 0; i < kGroupVectors; i += 4) vst1q_u8(to + i * kLanes, vuzp1q_u8(low_halves(i), low_halves(i + 2)));
}

template <int Quad, size_t Rows>
RECKON_INLINE void accumulate(int32x4_t (&sums)[Rows][kPanelVectors], const int8x16_t (&values)[Rows],
                              const int8_t* weights) {
  RECKON_UNROLL
  for (size_t v = 0; v < kPanelVectors; ++v) {
    const int8x16_t columns = vld1q_s8(weights + (Quad * kPanelVectors + v) * 16);
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) sums[r][v] = vdotq_laneq_s32(sums[r][v], columns, values[r], Quad);
  }
}

// Six rows by sixteen outputs: 24 sums, sixteen values of each row and one vector of weights take 31 registers.
template <size_t Rows>
[[gnu::noinline]] void int8_tile(const uint8_t* values, const float* scales, const Int8Matrix& m, size_t column,
                                 float* out) {
  const WeightBlock* block = m.blocks + column / kPanel * m.groups;
  Floats totals[Rows][kPanelVectors] = {};
  for (size_t g = 0; g < m.groups; ++g, ++block) {
    int32x4_t sums[Rows][kPanelVectors] = {};
    for (size_t quad = 0; quad < kQuads; quad += 4) {
      int8x16_t centred[Rows];  // sdot takes signed bytes, so the 128 comes off again.
      RECKON_UNROLL
      for (size_t r = 0; r < Rows; ++r)
        centred[r] = vreinterpretq_s8_u8(vld1q_u8(values + (g * kTileRows + r) * kGroup + quad * 4) ^ 0x80);
      const auto* weights = reinterpret_cast<const int8_t*>(block->quads) + quad * kPanel * 4;
      accumulate<0>(sums, centred, weights);
      accumulate<1>(sums, centred, weights);
      accumulate<2>(sums, centred, weights);
      accumulate<3>(sums, centred, weights);
    }
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      RECKON_UNROLL
      for (size_t v = 0; v < kPanelVectors; ++v) totals[r][v] += vcvtq_f32_s32(sums[r][v]) * scales[g * kTileRows + r];
    }
  }
  store_tile(totals, m, column, out);
}

void multiply_int8(const Int8Rows& rows, const Int8Matrix& m, float* out) {
  for (size_t column = 0; column < m.outputs; column += kPanel) {
    for_each_tile(rows.count, [&](auto height, size_t row) {
      int8_tile<decltype(height)::kValue>(rows.values + row * m.groups * kGroup, rows.scales + row * m.groups, m,
                                          column, out + row * m.outputs);
    });
  }
}

}  // namespace

const KernelSet kNeon = {"neon",        kF32Panel,    rotate,        activate, quantize<store_bytes>,
                         multiply_int8, multiply_f32, add_normalize, attend,   attend};

}  // namespace reckon::kernels
