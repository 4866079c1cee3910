// The work on one token's row: normalisation, activation, rotation and quantisation.
#pragma once

#include "kernels/simd.h"

namespace reckon::kernels {
namespace {

constexpr size_t kGroupVectors = kGroup / kLanes;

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

// Assigning the whole struct would go through memory.
RECKON_INLINE void copy_group(const Group& from, Group& to) {
  RECKON_UNROLL
  for (size_t i = 0; i < kGroupVectors; ++i) to.part[i] = from.part[i];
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

// The sum of a group's squares and its largest magnitude, in each lane.
struct Extent {
  Floats squares;
  Floats peak;
};

RECKON_INLINE Extent extent_of(const Group& group) {
  Extent extent{group.part[0] * group.part[0], magnitude(group.part[0])};
  RECKON_UNROLL
  for (size_t i = 1; i < kGroupVectors; ++i) {
    extent.squares += group.part[i] * group.part[i];
    extent.peak = larger(extent.peak, magnitude(group.part[i]));
  }
  return extent;
}

// Combines the lanes of each of `Count` groups, all in one vector. The lanes that are 2 apart stay apart, since they
// are of different halves. Group g ends in lane_of_group(g).
template <size_t Count>
RECKON_INLINE Extent combined(const Extent* groups) {
  if constexpr (Count == 1) {
    return *groups;
  } else {
    Extent low = combined<Count / 2>(groups);
    Extent high = combined<Count / 2>(groups + Count / 2);
    exchange_lanes<Count == 2 ? 1 : Count>(low.squares, high.squares);
    exchange_lanes<Count == 2 ? 1 : Count>(low.peak, high.peak);
    return {low.squares + high.squares, larger(low.peak, high.peak)};
  }
}

constexpr size_t kCombinedGroups = kLanes / 2;
constexpr size_t lane_of_group(size_t group) { return group / 2 * 4 + group % 2; }

// For each group, the smallest step with which no half is longer than kHalfLength and no value passes 127.
RECKON_INLINE Floats quantization_steps(const Extent* groups) {
  const Extent all = combined<kCombinedGroups>(groups);
  Floats steps = larger(all.squares * (1 / (kHalfLength * kHalfLength)), all.peak * all.peak * (1 / (127.0F * 127.0F)));
  steps = larger(steps, partner<2>(steps)) + 1e-30F;
  for (size_t i = 0; i < kLanes; ++i) steps[i] = __builtin_sqrtf(steps[i]);
  return steps;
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
  // Each loop has a short chain of dependent instructions, so that the processor can overlap its turns.
  constexpr size_t kRound = 24;
  Group rotated[kRound];
  Extent extents[kRound];
  Floats steps[kRound / kCombinedGroups];
  Floats inverses[kRound / kCombinedGroups];
  for (size_t first = 0; first < groups; first += kRound) {
    const size_t count = smaller(kRound, groups - first);
    const bool is_activated = activation != Activation::kNone;
    for (size_t g = 0; is_activated && g < count; ++g)
      copy_group(load_group<rough_gelu>(row, first + g, groups, activation), rotated[g]);
    for (size_t g = 0; g < count; ++g) {
      const float* from = is_activated ? reinterpret_cast<const float*>(rotated) : row + first * kGroup;
      Group group = load_group(from, g, groups, Activation::kNone);
      hadamard(group);
      copy_group(group, rotated[g]);
      extents[g] = extent_of(group);
    }
    for (size_t g = count; g % kCombinedGroups != 0; ++g) extents[g] = extents[0];
    for (size_t i = 0; i * kCombinedGroups < count; ++i) {
      steps[i] = quantization_steps(extents + i * kCombinedGroups);
      inverses[i] = 1 / steps[i];
    }
    for (size_t g = 0; g < count; ++g) {
      scales[(first + g) * kTileRows] = reinterpret_cast<const float*>(steps)[lane_of_group(g)];
      const float inverse = reinterpret_cast<const float*>(inverses)[lane_of_group(g)];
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
