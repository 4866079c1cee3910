#include <immintrin.h>

#define RECKON_LANES 8
#include "kernels/int16_attention.h"
#include "kernels/row_kernels.h"

namespace reckon::kernels {
namespace {

RECKON_INLINE void store_bytes(const Group& group, uint8_t* to) {
  const auto low_byte = [&](size_t i) { return reinterpret_cast<__m256i>(bits(group.part[i]) & 0xFF); };
  RECKON_UNROLL
  for (size_t i = 0; i < kGroupVectors; i += 4) {
    const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(low_byte(i), low_byte(i + 1)),
                                               _mm256_packs_epi32(low_byte(i + 2), low_byte(i + 3)));
    // Packing works within each 128-bit half.
    store(to + i * kLanes, _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
}

// Assembly, because the compiler reorders these additions and then runs out of registers.
RECKON_INLINE void accumulate(__m256i& left, __m256i& right, const uint8_t* quad, __m256i left_weights,
                              __m256i right_weights) {
  __m256i values;
  __m256i products;
  asm("vpbroadcastd %[quad], %[values]\n\t"
      "vpmaddubsw %[left_weights], %[values], %[products]\n\t"
      "vpmaddubsw %[right_weights], %[values], %[values]\n\t"
      "vpaddw %[products], %[left], %[left]\n\t"
      "vpaddw %[values], %[right], %[right]"
      : [left] "+x"(left), [right] "+x"(right), [values] "=&x"(values), [products] "=&x"(products)
      : [quad] "m"(*reinterpret_cast<const uint8_t(*)[4]>(quad)), [left_weights] "x"(left_weights),
        [right_weights] "x"(right_weights));
}

RECKON_INLINE void multiply_pairs(Ints& sum, Ints a, Ints b) {
  Ints products;
  asm("vpmaddwd %[b], %[a], %[products]\n\t"
      "vpaddd %[products], %[sum], %[sum]"
      : [sum] "+x"(sum), [products] "=&x"(products)
      : [a] "x"(a), [b] "x"(b));
}

// Six rows by sixteen outputs: twelve 16-bit sums, two weights and two temporaries are all the registers there are.
// The sums may wrap on the way; only their final values have to fit.
template <size_t Rows>
[[gnu::noinline]] void int8_tile(const uint8_t* values, const float* scales, const Int8Matrix& m, size_t column,
                                 const char* upcoming, size_t upcoming_step, float* out) {
  const size_t groups = m.groups;
  const WeightBlock* block = m.blocks + column / kPanel * groups;
  Floats totals[Rows][2];
  RECKON_UNROLL
  for (auto& row : totals) row[0] = row[1] = Floats{};
  for (size_t g = 0; g < groups; ++g, ++block, values += kTileRows * kGroup, scales += kTileRows) {
    __m256i sums[Rows][2];
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      sums[r][0] = _mm256_slli_epi16(load<__m256i>(block->negated_sums[0]), 7);
      sums[r][1] = _mm256_slli_epi16(load<__m256i>(block->negated_sums[8]), 7);
    }
    RECKON_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const auto left = load<__m256i>(block->quads[quad][0]);
      const auto right = load<__m256i>(block->quads[quad][8]);
      if (quad % 2 == 0) __builtin_prefetch(upcoming += upcoming_step, 0, 2);
      RECKON_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        accumulate(sums[r][0], sums[r][1], values + r * kGroup + quad * 4, left, right);
      }
    }
    __m256i ones = _mm256_set1_epi16(1);
    asm volatile("" : "+x"(ones), "+m"(totals));  // Neither may hold a register through the loop above.
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      const float scale = scales[r];
      totals[r][0] += to_floats(reinterpret_cast<Ints>(_mm256_madd_epi16(sums[r][0], ones))) * scale;
      totals[r][1] += to_floats(reinterpret_cast<Ints>(_mm256_madd_epi16(sums[r][1], ones))) * scale;
    }
  }
  store_tile(totals, m, column, out);
}

void multiply_int8(const Int8Rows& rows, const Int8Matrix& m, float* out) {
  // The tiles share out the prefetching of the next panel, eight prefetches per group each.
  const size_t tiles = (rows.count + kTileRows - 1) / kTileRows;
  const size_t step = smaller<size_t>(sizeof(WeightBlock) / 8 / larger<size_t>(tiles, 1) + 1, 64);
  for (size_t column = 0; column < m.outputs; column += kPanel) {
    const auto* upcoming = reinterpret_cast<const char*>(m.blocks + (column / kPanel + 1) * m.groups);
    for_each_tile(rows.count, [&](auto height, size_t row) {
      int8_tile<decltype(height)::kValue>(rows.values + row * m.groups * kGroup, rows.scales + row * m.groups, m,
                                          column, upcoming, step, out + row * m.outputs);
      upcoming += 8 * m.groups * step;
    });
  }
}

}  // namespace

const KernelSet kAvx2 = {"avx2",        kF32Panel,    rotate,        activate, quantize<store_bytes>,
                         multiply_int8, multiply_f32, add_normalize, attend,   attend_int16<multiply_pairs>};

}  // namespace reckon::kernels
