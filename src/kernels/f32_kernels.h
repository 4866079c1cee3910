// Products in f32: the linear layers of the reference path, and attention.
#pragma once

#include "kernels/simd.h"

namespace reckon::kernels {
namespace {

constexpr size_t kF32Panel = 2 * kLanes;

// `Rows` rows of `a` times a panel of `depth` x kF32Panel. Twelve sums, two weights and a broadcast fill the
// sixteen registers of AVX2.
template <size_t Rows, class Finish>
RECKON_INLINE void f32_tile(const float* a, size_t a_stride, const float* panel, size_t depth, Finish finish) {
  Floats sums[Rows][2] = {};
  _Pragma("GCC unroll 4") for (size_t k = 0; k < depth; ++k) {
    const Floats left = load(panel + k * kF32Panel);
    const Floats right = load(panel + k * kF32Panel + kLanes);
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) {
      const Floats value = splat(a[r * a_stride + k]);
      sums[r][0] += value * left;
      sums[r][1] += value * right;
    }
  }
  RECKON_UNROLL
  for (size_t r = 0; r < Rows; ++r) finish(r, sums[r][0], sums[r][1]);
}

inline void multiply_f32(const float* rows, size_t count, const F32Matrix& matrix, float* out) {
  const F32Matrix m = matrix;
  for (size_t column = 0; column < m.outputs; column += kF32Panel) {
    for_each_tile(count, [&](auto height, size_t first) {
      f32_tile<decltype(height)::kValue>(rows + first * m.inputs, m.inputs, m.panels + column * m.inputs, m.inputs,
                                         [&](size_t r, Floats left, Floats right) {
                                           float* to = out + (first + r) * m.outputs + column;
                                           store(to, left + load(m.bias + column));
                                           store(to + kLanes, right + load(m.bias + column + kLanes));
                                         });
    });
  }
}

constexpr size_t whole_panels(size_t count) { return (count + kF32Panel - 1) / kF32Panel * kF32Panel; }

// Keys become panels of [dimension][token], and values panels of [token][dimension].
inline void pack_head(const Head& h, float* keys, float* values) {
  const size_t span = whole_panels(h.tokens);
  __builtin_memset(keys + (span - kF32Panel) * h.size, 0, kF32Panel * h.size * sizeof(float));
  for (size_t t = 0; t < h.tokens; ++t) {
    float* key = keys + (t - t % kF32Panel) * h.size + t % kF32Panel;
    _Pragma("GCC unroll 8") for (size_t d = 0; d < h.size; ++d) key[d * kF32Panel] = h.keys[t * h.stride + d];
    for (size_t d = 0; d < h.size; d += kF32Panel) {
      float* to = values + d * span + t * kF32Panel;
      const float* from = h.values + t * h.stride + d;
      if (d + kF32Panel <= h.size) {
        store(to, load(from));
        store(to + kLanes, load(from + kLanes));
      } else {
        for (size_t i = 0; i < kF32Panel; ++i) to[i] = d + i < h.size ? from[i] : 0;
      }
    }
  }
}

RECKON_INLINE size_t first_seen(const Head& h, size_t query) { return query - smaller(query, h.reach); }
RECKON_INLINE size_t end_seen(const Head& h, size_t query) { return smaller(h.tokens, query + h.reach + 1); }

// Only [first, last) is visible. The other scores become so low that their weight is nothing.
RECKON_INLINE Floats hide_and_find_peak(float* scores, size_t count, size_t first, size_t last) {
  constexpr float kHidden = -__FLT_MAX__;
  for (size_t i = 0; i < first; ++i) scores[i] = kHidden;
  for (size_t i = last - last % kLanes; i < count; i += kLanes) {
    store(scores + i, kLane + static_cast<int>(i) < static_cast<int>(last) ? load(scores + i) : splat(kHidden));
  }
  Floats peaks[2] = {splat(kHidden), splat(kHidden)};
  for (size_t i = 0; i < count; i += kF32Panel) {
    peaks[0] = larger(peaks[0], load(scores + i));
    peaks[1] = larger(peaks[1], load(scores + i + kLanes));
  }
  return max_across(larger(peaks[0], peaks[1]));
}

// Turns scores into weights in place, and returns the inverse of their sum.
RECKON_INLINE float softmax(float* scores, size_t count, size_t first, size_t last) {
  const Floats peak = hide_and_find_peak(scores, count, first, last);
  Floats sum{};
  for (size_t i = 0; i < count; i += kF32Panel) {
    const Floats left = exp2_negative(load(scores + i) - peak);
    const Floats right = exp2_negative(load(scores + i + kLanes) - peak);
    store(scores + i, left);
    store(scores + i + kLanes, right);
    sum += left + right;
  }
  return 1 / sum_across(sum)[0];
}

// Scores, softmax and weighted values for a few queries, whose scores never leave the first-level cache.
template <size_t Rows>
void attend_tile(const Head h, size_t query, const float* keys, const float* values, float* scores) {
  const size_t begin = first_seen(h, query) / kF32Panel * kF32Panel;
  const size_t count = end_seen(h, query + Rows - 1) - begin;
  const size_t width = whole_panels(count);
  for (size_t column = 0; column < width; column += kF32Panel) {
    f32_tile<Rows>(h.queries + query * h.stride, h.stride, keys + (begin + column) * h.size, h.size,
                   [&](size_t r, Floats left, Floats right) {
                     store(scores + r * width + column, left);
                     store(scores + r * width + column + kLanes, right);
                   });
  }
  float inverses[Rows];
  for (size_t r = 0; r < Rows; ++r) {
    inverses[r] = softmax(scores + r * width, width, first_seen(h, query + r) - begin, end_seen(h, query + r) - begin);
  }
  for (size_t d = 0; d < h.size; d += kF32Panel) {
    float sums[Rows][kF32Panel];
    f32_tile<Rows>(scores, width, values + d * whole_panels(h.tokens) + begin * kF32Panel, count,
                   [&](size_t r, Floats left, Floats right) {
                     store(sums[r], left * inverses[r]);
                     store(sums[r] + kLanes, right * inverses[r]);
                   });
    for (size_t r = 0; r < Rows; ++r) {
      float* to = h.out + (query + r) * h.out_stride + d;
      if (d + kF32Panel <= h.size) {
        store(to, load(sums[r]));
        store(to + kLanes, load(sums[r] + kLanes));
      } else {
        __builtin_memcpy(to, sums[r], (h.size - d) * sizeof(float));
      }
    }
  }
}

inline void attend(const Head& head, float* scratch) {
  const Head h = head;
  float* keys = scratch;
  float* values = keys + padded(h.tokens) * padded(h.size);
  float* scores = values + padded(h.tokens) * padded(h.size);
  pack_head(h, keys, values);
  for_each_tile(h.query_count, [&](auto height, size_t query) {
    attend_tile<decltype(height)::kValue>(h, h.first_query + query, keys, values, scores);
  });
}

}  // namespace
}  // namespace reckon::kernels
