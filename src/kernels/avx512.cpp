// AVX-512 with VNNI. The tests also build this file on SIMDe's emulation, so that it is checked on every machine.
#ifdef RECKON_EMULATE_AVX512
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/packs.h>
#include <simde/x86/avx512/packus.h>
#include <simde/x86/avx512/set1.h>
#undef _mm512_madd_epi16                          // SIMDe 0.7's alias has the wrong arguments.
#define _mm512_madd_epi16 simde_mm512_madd_epi16  // NOLINT(bugprone-reserved-identifier)
#define RECKON_VECTOR512 simde__m512i
#else
#include <immintrin.h>
#define RECKON_VECTOR512 __m512i
#endif

#define RECKON_LANES 16
#include "kernels/int16_attention.h"
#include "kernels/row_kernels.h"

namespace reckon::kernels {
namespace {

using Vector = RECKON_VECTOR512;

RECKON_INLINE void store_bytes(const Group& group, uint8_t* to) {
  const auto low_byte = [&](size_t i) {
    const Ints byte = bits(group.part[i]) & 0xFF;
    return load<Vector>(&byte);
  };
  const Vector packed =
      _mm512_packus_epi16(_mm512_packs_epi32(low_byte(0), low_byte(1)), _mm512_packs_epi32(low_byte(2), low_byte(3)));
  // Packing works within each 128-bit quarter.
  const auto words = load<Ints>(&packed);
  store(to, __builtin_shufflevector(words, words, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
}

RECKON_INLINE void accumulate(Vector& sum, Vector values, Vector weights) {
#ifdef RECKON_EMULATE_AVX512
  sum = _mm512_dpbusd_epi32(sum, values, weights);
#else
  // With the intrinsic, GCC 12 copies the sum to another register and back at every step.
  asm("vpdpbusd %[weights], %[values], %[sum]" : [sum] "+v"(sum) : [values] "v"(values), [weights] "v"(weights));
#endif
}

RECKON_INLINE void multiply_pairs(Ints& sum, Ints a, Ints b) {
#ifdef RECKON_EMULATE_AVX512
  const Vector products = _mm512_madd_epi16(load<Vector>(&a), load<Vector>(&b));
  sum += load<Ints>(&products);
#else
  asm("vpdpwssd %[b], %[a], %[sum]" : [sum] "+v"(sum) : [a] "v"(a), [b] "v"(b));
#endif
}

// Six rows by two panels: twelve integer sums hide vpdpbusd's latency, and twelve totals stay in registers too.
template <size_t Rows>
[[gnu::noinline]] void int8_tile(const uint8_t* values, const float* scales, const Int8Matrix& m, size_t column,
                                 const char* upcoming, size_t upcoming_step, float* out) {
  const size_t groups = m.groups;
  const WeightBlock* block = m.blocks + column / kPanel * groups;
  Floats totals[Rows][2] = {};
  for (size_t g = 0; g < groups; ++g, ++block, values += kTileRows * kGroup, scales += kTileRows) {
    Vector sums[Rows][2];
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      sums[r][0] = _mm512_madd_epi16(load<Vector>(block[0].negated_sums), _mm512_set1_epi16(128));
      sums[r][1] = _mm512_madd_epi16(load<Vector>(block[groups].negated_sums), _mm512_set1_epi16(128));
    }
    RECKON_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const auto left = load<Vector>(block[0].quads[quad]);
      const auto right = load<Vector>(block[groups].quads[quad]);
      __builtin_prefetch(upcoming += upcoming_step, 0, 2);
      RECKON_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        const Vector four = _mm512_set1_epi32(load<int32_t>(values + r * kGroup + quad * 4));
        accumulate(sums[r][0], four, left);
        accumulate(sums[r][1], four, right);
      }
    }
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      totals[r][0] += to_floats(load<Ints>(&sums[r][0])) * scales[r];
      totals[r][1] += to_floats(load<Ints>(&sums[r][1])) * scales[r];
    }
  }
  store_tile(totals, m, column, out);
}

void multiply_int8(const Int8Rows& rows, const Int8Matrix& m, float* out) {
  // The tiles share out the prefetching of the next two panels, sixteen prefetches per group each.
  const size_t tiles = (rows.count + kTileRows - 1) / kTileRows;
  const size_t step = smaller<size_t>(2 * sizeof(WeightBlock) / kQuads / larger<size_t>(tiles, 1) + 1, 64);
  for (size_t column = 0; column < m.outputs; column += 2 * kPanel) {
    const auto* upcoming = reinterpret_cast<const char*>(m.blocks + (column / kPanel + 2) * m.groups);
    for_each_tile(rows.count, [&](auto height, size_t row) {
      int8_tile<decltype(height)::kValue>(rows.values + row * m.groups * kGroup, rows.scales + row * m.groups, m,
                                          column, upcoming, step, out + row * m.outputs);
      upcoming += kQuads * m.groups * step;
    });
  }
}

}  // namespace

extern const KernelSet kAvx512 = {"avx512-vnni", kF32Panel,    rotate,        activate, quantize<store_bytes>,
                                  multiply_int8, multiply_f32, add_normalize, attend,   attend_int16<multiply_pairs>};

}  // namespace reckon::kernels
