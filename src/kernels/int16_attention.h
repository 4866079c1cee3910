// Attention in 16-bit integers, for the int8 path. A multiply of pairs does twice the work of an f32 one.
//
// Queries and keys get 12 bits, values 11 and weights 13, so that no sum can pass 31 bits. A word of 32 bits holds
// two dimensions half a head apart, or two keys a vector apart, so that pairing them takes no shuffle.
#pragma once

#include "kernels/f32_kernels.h"

namespace reckon::kernels {
namespace {

constexpr float kKeyRange = 4095;
constexpr float kValueRange = 2047;
constexpr int kWeightBits = 13;
constexpr size_t kKeysPerSum = 128;
constexpr size_t kLargestHead = 128;

// Adds to each lane of `sum` the two products of its halves in `a` and `b`.
using MultiplyPairs = void (*)(Ints& sum, Ints a, Ints b);

RECKON_INLINE Ints pair_up(Floats low, Floats high, float scale) {
  return (bits(low * scale + kRounder) & 0xFFFF) |
         reinterpret_cast<Ints>(reinterpret_cast<Words>(high * scale + kRounder) << 16);
}

RECKON_INLINE float largest_magnitude(const float* rows, size_t count, size_t stride, size_t size) {
  Floats peaks[2] = {splat(1e-20F), splat(1e-20F)};
  for (size_t t = 0; t < count; ++t) {
    for (size_t d = 0; d < size; d += kF32Panel) {
      peaks[0] = larger(peaks[0], magnitude(load(rows + t * stride + d)));
      peaks[1] = larger(peaks[1], magnitude(load(rows + t * stride + d + kLanes)));
    }
  }
  return max_across(larger(peaks[0], peaks[1]))[0];
}

struct PackedHead {
  int32_t* keys;    // Panels of [pair of dimensions][token].
  int32_t* values;  // Panels of [pair of tokens][dimension].
  int32_t* scores;
  float key_step;
  float value_step;
};

inline PackedHead pack_int16(const Head& h, float* scratch) {
  const size_t pairs = h.size / 2;
  const size_t span = whole_panels(h.tokens);
  auto* words = reinterpret_cast<int32_t*>(scratch);
  const PackedHead packed{words, words + span * pairs, words + span * h.size,
                          largest_magnitude(h.keys, h.tokens, h.stride, h.size) / kKeyRange,
                          largest_magnitude(h.values, h.tokens, h.stride, h.size) / kValueRange};
  const float key_scale = 1 / packed.key_step;
  const float value_scale = 1 / packed.value_step;
  for (size_t t = 0; t < span; ++t) {
    const size_t panel = t - t % kF32Panel;
    // Places past the end repeat the last token, whose weight there is zero.
    const float* key = h.keys + smaller(t, h.tokens - 1) * h.stride;
    for (size_t d = 0; d < pairs; d += kLanes) {
      const Ints paired = pair_up(load(key + d), load(key + pairs + d), key_scale);
      RECKON_UNROLL
      for (size_t i = 0; i < kLanes; ++i) packed.keys[panel * pairs + (d + i) * kF32Panel + t - panel] = paired[i];
    }
    if (t - panel >= kLanes) continue;
    const float* low = h.values + smaller(t, h.tokens - 1) * h.stride;
    const float* high = h.values + smaller(t + kLanes, h.tokens - 1) * h.stride;
    for (size_t d = 0; d < h.size; d += kLanes) {
      store(packed.values + (d - d % kF32Panel) * span / 2 + (t - panel / 2) * kF32Panel + d % kF32Panel,
            pair_up(load(low + d), load(high + d), value_scale));
    }
  }
  return packed;
}

template <size_t Rows, MultiplyPairs Multiply, class Finish>
RECKON_INLINE void int16_tile(const int32_t* a, size_t a_stride, const int32_t* panel, size_t depth, Finish finish) {
  Ints sums[Rows][2] = {};
  for (size_t first = 0; first < depth; first += kLanes) {
    RECKON_UNROLL
    for (size_t k = 0; k < kLanes; ++k) {
      const auto left = load<Ints>(panel + (first + k) * kF32Panel);
      const auto right = load<Ints>(panel + (first + k) * kF32Panel + kLanes);
      RECKON_UNROLL
      for (size_t r = 0; r < Rows; ++r) {
        const Ints pair = a[r * a_stride + first + k] + Ints{};
        Multiply(sums[r][0], pair, left);
        Multiply(sums[r][1], pair, right);
      }
    }
  }
  RECKON_UNROLL
  for (size_t r = 0; r < Rows; ++r) finish(r, sums[r][0], sums[r][1]);
}

// 2^(x + kWeightBits) for x <= 0, rounded, and below 2^kWeightBits. The cubic errs by 1e-4, and is under 1 at 0.
RECKON_INLINE Ints weight_of(Floats x) {
  constexpr float kScale = 1 << kWeightBits;
  x = larger(x, splat(-20));
  const Floats rounded = x + kRounder;
  const Floats f = x - (rounded - kRounder);
  const Floats power =
      0.99992456F * kScale + f * (0.69313673F * kScale + f * (0.24263948F * kScale + f * (0.055838283F * kScale)));
  return bits(scale_by_power(power, rounded) + kRounder) - bits(splat(kRounder));
}

// Turns a row of scores into pairs of weights at its start, and returns the inverse of their sum.
RECKON_INLINE float softmax_int16(int32_t* scores, size_t count, size_t first, size_t last, float step) {
  auto* floats = reinterpret_cast<float*>(scores);
  const Floats peak = hide_and_find_peak(floats, count, first, last);
  Ints sum{};
  for (size_t i = 0; i < count; i += kF32Panel) {
    const Ints low = weight_of((load(floats + i) - peak) * step);
    const Ints high = weight_of((load(floats + i + kLanes) - peak) * step);
    store(scores + i / 2, low | high << 16);
    sum += low + high;
  }
  return 1 / sum_across(to_floats(sum))[0];
}

template <size_t Rows, MultiplyPairs Multiply>
[[gnu::noinline]] void attend_int16_tile(const Head& head, size_t query, const PackedHead& packed) {
  const Head h = head;
  const PackedHead p = packed;
  const size_t pairs = h.size / 2;
  constexpr size_t kQueryStride = kLargestHead / 2;
  int32_t queries[Rows * kQueryStride];
  float steps[Rows];
  for (size_t r = 0; r < Rows; ++r) {
    const float* row = h.queries + (query + r) * h.stride;
    steps[r] = largest_magnitude(row, 1, 0, h.size) / kKeyRange;
    for (size_t d = 0; d < pairs; d += kLanes)
      store(queries + r * kQueryStride + d, pair_up(load(row + d), load(row + pairs + d), 1 / steps[r]));
  }
  const size_t begin = first_seen(h, query) / kF32Panel * kF32Panel;
  const size_t width = whole_panels(end_seen(h, query + Rows - 1) - begin);
  for (size_t column = 0; column < width; column += kF32Panel) {
    int16_tile<Rows, Multiply>(queries, kQueryStride, p.keys + (begin + column) * pairs, pairs,
                               [&](size_t r, Ints left, Ints right) {
                                 store(p.scores + r * width + column, to_floats(left));
                                 store(p.scores + r * width + column + kLanes, to_floats(right));
                               });
  }
  for (size_t r = 0; r < Rows; ++r) {
    steps[r] = p.value_step * softmax_int16(p.scores + r * width, width, first_seen(h, query + r) - begin,
                                            end_seen(h, query + r) - begin, larger(steps[r] * p.key_step, 1e-30F));
  }
  for (size_t d = 0; d < h.size; d += kF32Panel) {
    for (size_t key = 0; key < width; key += kKeysPerSum) {
      const int32_t* values = p.values + (d * whole_panels(h.tokens) + (begin + key) * kF32Panel) / 2;
      int16_tile<Rows, Multiply>(p.scores + key / 2, width, values, smaller(kKeysPerSum, width - key) / 2,
                                 [&](size_t r, Ints left, Ints right) {
                                   float* to = h.out + (query + r) * h.out_stride + d;
                                   store(to, to_floats(left) * steps[r] + (key > 0 ? load(to) : Floats{}));
                                   store(to + kLanes,
                                         to_floats(right) * steps[r] + (key > 0 ? load(to + kLanes) : Floats{}));
                                 });
    }
  }
}

template <MultiplyPairs Multiply>
void attend_int16(const Head& h, float* scratch) {
  if (h.size % kF32Panel != 0 || h.size > kLargestHead) return attend(h, scratch);
  const PackedHead packed = pack_int16(h, scratch);
  for_each_tile(h.query_count, [&](auto height, size_t query) {
    attend_int16_tile<decltype(height)::kValue, Multiply>(h, h.first_query + query, packed);
  });
}

}  // namespace
}  // namespace reckon::kernels
