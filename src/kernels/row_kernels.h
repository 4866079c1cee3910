// The work on one token's row: normalisation, activation, rotation and quantisation.
#pragma once

#include "kernels/simd.h"

namespace reckon::kernels {
namespace {

constexpr size_t kGroupVectors = kGroup / kLanes;

// A group stays in registers from its activation to its bytes.
struct Group {
  Floats part[kGroupVectors];
};

template <Floats (*Gelu)(Floats) = gelu>
RECKON_INLINE Group load_group(const float* row, size_t group, size_t groups, Activation activation) {
  Group loaded;
  RECKON_UNROLL
  for (size_t i = 0; i < kGroupVectors; ++i) {
    const float* from = row + group * kGroup + i * kLanes;
    Floats v = load(from);
    if (activation != Activation::kNone) v = Gelu(v);
    if (activation == Activation::kGatedGelu) v *= load(from + groups * kGroup);
    loaded.part[i] = v;
  }
  return loaded;
}

template <size_t Distance = 1>
RECKON_INLINE Floats butterflies_within(Floats v) {
  if constexpr (Distance < kLanes) {
    const Floats signs = (kLane & static_cast<int>(Distance)) != 0 ? splat(-1) : splat(1);
    return butterflies_within<Distance * 2>(v * signs + partner<Distance>(v));
  }
  return v;
}

// The Walsh-Hadamard transform, which multiplies the group's length by 8.
RECKON_INLINE void hadamard(Group& group) {
  RECKON_UNROLL
  for (Floats& v : group.part) v = butterflies_within(v);
  RECKON_UNROLL
  for (int stage = 0; stage < __builtin_ctz(kGroupVectors); ++stage) {
    const size_t distance = size_t{1} << stage;
    RECKON_UNROLL
    for (size_t i = 0; i < kGroupVectors; ++i) {
      if ((i & distance) != 0) continue;
      const Floats other = group.part[i + distance];
      group.part[i + distance] = group.part[i] - other;
      group.part[i] += other;
    }
  }
}

// The smallest step with which no half is longer than kHalfLength and no value passes 127.
RECKON_INLINE float quantization_step(const Group& group) {
  Floats squares{};
  Floats peak{};
  RECKON_UNROLL
  for (const Floats v : group.part) {
    const Floats square = v * v;
    squares += square;
    peak = larger(peak, square);
  }
  const Floats halves = sum_across<4>(squares + partner<1>(squares));
  const Floats bound = larger(halves * (1 / (kHalfLength * kHalfLength)), peak * (1 / (127.0F * 127.0F)));
  return __builtin_sqrtf(max_across(bound)[0] + 1e-30F);
}

inline void rotate(float* row, size_t groups) {
  for (size_t g = 0; g < groups; ++g) {
    Group group = load_group(row, g, groups, Activation::kNone);
    hadamard(group);
    store(row + g * kGroup, group);
  }
}

inline void activate(const float* row, size_t groups, Activation activation, float* out) {
  for (size_t g = 0; g < groups; ++g) store(out + g * kGroup, load_group(row, g, groups, activation));
}

// StoreBytes writes the lowest byte of every lane of a group, in order.
template <void (*StoreBytes)(const Group&, uint8_t*)>
RECKON_INLINE void quantize_row(const float* row, size_t groups, Activation activation, uint8_t* values,
                                float* scales) {
  // Two rounds, so that one group's square root and division overlap the work on the next.
  constexpr size_t kRound = 8;
  Group rotated[kRound];
  for (size_t first = 0; first < groups; first += kRound) {
    const size_t count = smaller(kRound, groups - first);
    for (size_t g = 0; g < count; ++g) {
      Group group = load_group<rough_gelu>(row, first + g, groups, activation);
      hadamard(group);
      scales[(first + g) * kTileRows] = quantization_step(group);
      RECKON_UNROLL
      for (size_t i = 0; i < kGroupVectors; ++i) rotated[g].part[i] = group.part[i];
    }
    for (size_t g = 0; g < count; ++g) {
      const float inverse = 1 / scales[(first + g) * kTileRows];
      Group rounded;
      RECKON_UNROLL
      for (size_t i = 0; i < kGroupVectors; ++i) rounded.part[i] = rotated[g].part[i] * inverse + (kRounder + 128);
      StoreBytes(rounded, values + (first + g) * kTileRows * kGroup);
    }
  }
}

// Each activation gets a copy of the loop with no branch in it.
template <void (*StoreBytes)(const Group&, uint8_t*)>
void quantize(const float* row, size_t groups, Activation activation, uint8_t* values, float* scales) {
  switch (activation) {
    case Activation::kNone: return quantize_row<StoreBytes>(row, groups, Activation::kNone, values, scales);
    case Activation::kGelu: return quantize_row<StoreBytes>(row, groups, Activation::kGelu, values, scales);
    case Activation::kGatedGelu: return quantize_row<StoreBytes>(row, groups, Activation::kGatedGelu, values, scales);
  }
}

// Sums term(i) over the vectors of a row, in four chains so that the additions overlap.
template <class Term>
RECKON_INLINE float sum_over(size_t width, Term term) {
  Floats sums[4] = {};
  size_t i = 0;
  for (; i + 4 * kLanes <= width; i += 4 * kLanes) {
    RECKON_UNROLL
    for (size_t chain = 0; chain < 4; ++chain) sums[chain] += term(i + chain * kLanes);
  }
  for (; i < width; i += kLanes) sums[0] += kLane < static_cast<int>(width - i) ? term(i) : Floats{};
  return sum_across((sums[0] + sums[1]) + (sums[2] + sums[3]))[0];
}

// The gain and bias are padded with zeros, so the padding of `out` stays zero.
inline void add_normalize(float* row, const float* addend, const Norm& norm, float* out) {
  const Norm n = norm;
  const float share = 1 / static_cast<float>(n.width);
  const float mean = share * sum_over(n.width, [=](size_t i) {
                       if (addend != nullptr) store(row + i, load(row + i) + load(addend + i));
                       return load(row + i);
                     });
  const float variance = share * sum_over(n.width, [=](size_t i) {
                           const Floats centred = load(row + i) - mean;
                           return centred * centred;
                         });
  const float inverse = 1 / __builtin_sqrtf(variance + n.epsilon);
  for (size_t i = 0; i < padded(n.width); i += kLanes) {
    store(out + i, (load(row + i) - mean) * inverse * load(n.gain + i) + load(n.bias + i));
  }
}

}  // namespace
}  // namespace reckon::kernels
