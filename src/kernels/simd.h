// Float vectors of whatever width the including file chooses with RECKON_LANES.
//
// This header and those that build on it are compiled once per instruction set. Everything in them has internal
// linkage and no standard templates are used, so code for one set can never be linked in for another.
#pragma once

#include "kernels/kernels.h"

#ifndef RECKON_LANES
#define RECKON_LANES 4
#endif

#define RECKON_INLINE [[gnu::always_inline]] inline
#define RECKON_UNROLL _Pragma("GCC unroll 16")

namespace reckon::kernels {
namespace {

constexpr size_t kLanes = RECKON_LANES;
using Floats [[gnu::vector_size(kLanes * 4)]] = float;
using Ints [[gnu::vector_size(kLanes * 4)]] = int32_t;
using Words [[gnu::vector_size(kLanes * 4)]] = uint32_t;

#if RECKON_LANES == 4
#define RECKON_EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif RECKON_LANES == 8
#define RECKON_EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define RECKON_EACH_LANE(f) \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#endif
#define RECKON_ITSELF(lane) (lane)
#define RECKON_PARTNER(lane) ((lane) ^ Distance)
#define RECKON_FROM_LOW(lane) (((lane) & Distance) != 0 ? kLanes + ((lane) ^ Distance) : (lane))
#define RECKON_FROM_HIGH(lane) (((lane) & Distance) != 0 ? kLanes + (lane) : (lane) ^ Distance)

constexpr Ints kLane = {RECKON_EACH_LANE(RECKON_ITSELF)};

template <class T = Floats>
RECKON_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
RECKON_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

template <class T>
RECKON_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

template <class T>
RECKON_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

RECKON_INLINE Floats splat(float value) { return value - Floats{}; }
RECKON_INLINE Ints bits(Floats v) { return reinterpret_cast<Ints>(v); }
RECKON_INLINE Floats from_bits(Ints v) { return reinterpret_cast<Floats>(v); }
RECKON_INLINE Floats magnitude(Floats v) { return from_bits(bits(v) & 0x7FFFFFFF); }
RECKON_INLINE Floats to_floats(Ints v) { return __builtin_convertvector(v, Floats); }

// Each lane takes the value of the lane whose index differs by the bit `Distance`.
template <size_t Distance>
RECKON_INLINE Floats partner(Floats v) {
  return __builtin_shufflevector(v, v, RECKON_EACH_LANE(RECKON_PARTNER));
}

// The lanes of `a` whose index has the bit `Distance` change places with the lanes of `b` whose index lacks it.
template <size_t Distance>
RECKON_INLINE void exchange_lanes(Floats& a, Floats& b) {
  const Floats low = __builtin_shufflevector(a, b, RECKON_EACH_LANE(RECKON_FROM_LOW));
  b = __builtin_shufflevector(a, b, RECKON_EACH_LANE(RECKON_FROM_HIGH));
  a = low;
}

template <size_t Distance = 1>
RECKON_INLINE void transpose(Floats (&square)[kLanes]) {
  if constexpr (Distance < kLanes) {
    RECKON_UNROLL
    for (size_t i = 0; i < kLanes; ++i) {
      if ((i & Distance) == 0) exchange_lanes<Distance>(square[i], square[i + Distance]);
    }
    transpose<Distance * 2>(square);
  }
}

// These two combine the lanes that are `From` or more apart, and leave the result in all of them.
template <size_t From = 1>
RECKON_INLINE Floats sum_across(Floats v) {
  if constexpr (From < kLanes) return sum_across<From * 2>(v + partner<From>(v));
  return v;
}

template <size_t From = 1>
RECKON_INLINE Floats max_across(Floats v) {
  if constexpr (From < kLanes) return max_across<From * 2>(larger(v, partner<From>(v)));
  return v;
}

// Adding this rounds to the nearest integer, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23F;

// v * 2^n, where `rounded` is n + kRounder.
RECKON_INLINE Floats scale_by_power(Floats v, Floats rounded) {
  return reinterpret_cast<Floats>(reinterpret_cast<Words>(v) + (reinterpret_cast<Words>(rounded) << 23));
}

// 2^x for x <= 0, to a relative error of 4e-6. The floor keeps later products clear of slow subnormal numbers.
RECKON_INLINE Floats exp2_negative(Floats x) {
  x = larger(x, splat(-60));
  const Floats rounded = x + kRounder;
  const Floats f = x - (rounded - kRounder);
  const Floats power = 1.0F + f * (0.69312105F + f * (0.24022349F + f * (0.055921976F + f * 0.0096663685F)));
  return scale_by_power(power, rounded);
}

// The erf form, by Abramowitz and Stegun's 7.1.28 with 1/sqrt(2) folded into the coefficients. It errs by 1e-6.
RECKON_INLINE Floats gelu(Floats v) {
  const Floats z = smaller(magnitude(v), splat(8));
  Floats p = 0.0032776263F + z * (0.0000380036F + z * (0.0000488906F + z * 0.000005383F));
  p = 1.0F + z * (0.049867347F + z * (0.0211410061F + z * p));
  p *= p;
  p *= p;
  p *= p;
  p *= p;
  return larger(v, Floats{}) - 0.5F * z / p;
}

// The same by 7.1.27, which errs by 7e-4: far less than int8's rounding.
RECKON_INLINE Floats rough_gelu(Floats v) {
  const Floats z = smaller(magnitude(v), splat(100));
  Floats p = 1.0F + z * (0.196854F + z * (0.115194F + z * (0.000344F + z * 0.019527F)));
  p *= p;
  return larger(v, Floats{}) - 0.5F * (z / (p * p));
}

// The end of an int8 tile: the outputs' scales and biases, applied on the way from the registers.
template <size_t Rows, size_t Vectors>
RECKON_INLINE void store_tile(const Floats (&totals)[Rows][Vectors], const Int8Matrix& m, size_t column, float* out) {
  const size_t stride = m.outputs;
  RECKON_UNROLL
  for (size_t v = 0; v < Vectors; ++v) {
    const size_t at = column + v * kLanes;
    const Floats scale = load(m.scales + at);
    const Floats bias = load(m.bias + at);
    RECKON_UNROLL
    for (size_t r = 0; r < Rows; ++r) store(out + r * stride + at, totals[r][v] * scale + bias);
  }
}

template <size_t N>
struct RowCount {
  static constexpr size_t kValue = N;
};

// Covers `count` rows with calls of tile(RowCount<n>, first row), n being 6 or less.
template <class Tile>
RECKON_INLINE void for_each_tile(size_t count, Tile tile) {
  size_t row = 0;
  for (; count - row >= kTileRows; row += kTileRows) tile(RowCount<kTileRows>{}, row);
  switch (count - row) {
    case 5: tile(RowCount<5>{}, row); break;
    case 4: tile(RowCount<4>{}, row); break;
    case 3: tile(RowCount<3>{}, row); break;
    case 2: tile(RowCount<2>{}, row); break;
    case 1: tile(RowCount<1>{}, row); break;
    default: break;
  }
}

}  // namespace
}  // namespace reckon::kernels
