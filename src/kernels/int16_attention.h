// Attention in 16-bit integers, for the int8 path. A multiply of pairs does twice the work of an f32 one.
//
// Each lane of a vector is one query, so the softmax never combines lanes. The keys come in chunks whose scores fit the
// first-level cache, with a running maximum, as in FlashAttention.
//
// Queries and keys get 12 bits, values 11 and weights 13, so that no sum can pass 31 bits. A word of 32 bits holds
// two dimensions half a head apart, or two neighbouring tokens, so that pairing them takes no shuffle.
#pragma once

#include "kernels/f32_kernels.h"

namespace reckon::kernels {
namespace {

constexpr float kKeyRange = 4095;
constexpr float kValueRange = 2047;
constexpr int kWeightBits = 13;
constexpr size_t kChunkKeys = 128;
constexpr size_t kLargestHead = 128;
constexpr size_t kPairRows = kLanes / 2;  // Of a tile of products, whose sums then take half of the registers.
constexpr float kHiddenScore = -1e38F;

// Adds to each lane of `sum` the two products of its halves in `a` and `b`.
using MultiplyPairs = void (*)(Ints& sum, Ints a, Ints b);

// Both are integers to which kRounder was added.
RECKON_INLINE Ints pair_rounded(Floats low, Floats high) {
  return (bits(low) & 0xFFFF) | reinterpret_cast<Ints>(reinterpret_cast<Words>(high) << 16);
}

RECKON_INLINE Ints pair_up(Floats low, Floats high, float scale) {
  return pair_rounded(low * scale + kRounder, high * scale + kRounder);
}

// Copies a head's rows next to each other, and returns their largest magnitude. In place each is on a page of its own,
// so they are slow to read twice. Rows from `count` to `span` repeat the last one.
RECKON_INLINE float gather(const float* rows, size_t count, size_t span, const Head h, float* to) {
  Floats peaks[2] = {splat(1e-20F), splat(1e-20F)};
  for (size_t d = 0; d < h.size; d += kF32Panel) {
    for (size_t t = 0; t < span; t += 2) {
      RECKON_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        const float* from = rows + smaller(t + i, count - 1) * h.stride + d;
        const Floats left = load(from);
        const Floats right = load(from + kLanes);
        store(to + (t + i) * h.size + d, left);
        store(to + (t + i) * h.size + d + kLanes, right);
        peaks[i] = larger(peaks[i], larger(magnitude(left), magnitude(right)));
      }
    }
  }
  return max_across(larger(peaks[0], peaks[1]))[0];
}

constexpr size_t whole_tiles(size_t keys) { return (keys + kPairRows - 1) / kPairRows * kPairRows; }

struct PackedHead {
  int32_t* keys;    // [token][pair of dimensions]
  int32_t* values;  // [pair of tokens][dimension]
  float key_step;
  float value_step;
};

inline PackedHead pack_int16(const Head h, float* scratch) {
  const size_t pairs = h.size / 2;
  const size_t span = whole_tiles(h.tokens);
  auto* words = reinterpret_cast<int32_t*>(scratch);
  float* rows = scratch + span * h.size;
  PackedHead packed{words, words + span * pairs, gather(h.keys, h.tokens, span, h, rows) / kKeyRange, 0};
  const float key_scale = 1 / packed.key_step;
  for (size_t d = 0; d < pairs; d += kLanes) {
    for (size_t at = 0; at < span * h.size; at += h.size)
      store(packed.keys + at / 2 + d, pair_up(load(rows + at + d), load(rows + at + pairs + d), key_scale));
  }
  packed.value_step = gather(h.values, h.tokens, span, h, rows) / kValueRange;
  const float value_scale = 1 / packed.value_step;
  for (size_t d = 0; d < h.size; d += kLanes) {
    for (size_t at = 0; at < span * h.size; at += 2 * h.size)
      store(packed.values + at / 2 + d, pair_up(load(rows + at + d), load(rows + at + h.size + d), value_scale));
  }
  return packed;
}

// 2^(x + kWeightBits) + kRounder, for x <= 0 in units of 2^-23. As an integer, that is nearly the bits of the power:
// only its mantissa m needs a correction. The parabola for 2^(m - 1) errs by 0.2%, and is under 1 at 1.
RECKON_INLINE Floats rounded_weight(Floats x) {
  constexpr int kOne = 127 << 23;
  constexpr int kMantissa = (1 << 23) - 1;
  constexpr float kLargest = (127 + kWeightBits) * 0x1p23F;
  constexpr float kSmallest = (127 - 20) * 0x1p23F;
  const Ints power = __builtin_convertvector(larger(x + kLargest, splat(kSmallest)), Ints);
  const Floats m = from_bits((power & kMantissa) | kOne);
  return (0.67991123F + m * (-0.01670268F + m * 0.33651525F)) * from_bits(power & ~kMantissa) + kRounder;
}

// The attention of up to `Vectors` x kLanes queries.
template <size_t Vectors, MultiplyPairs Multiply>
class QueryTile {
 public:
  RECKON_INLINE QueryTile(const Head& head, const PackedHead& packed, size_t first, size_t count)
      : h_(head), packed_(packed), first_(first), count_(count) {}

  RECKON_INLINE void attend() {
    pack_queries();
    for (size_t v = 0; v < Vectors; ++v) peaks_[v] = splat(kHiddenScore / 2), weight_sums_[v] = Floats{};
    const size_t begin = first_seen(h_, first_) / kPairRows * kPairRows;
    const size_t end = whole_tiles(end_seen(h_, first_ + count_ - 1));
    for (size_t key = begin; key < end; key += kChunkKeys) {
      const size_t keys = smaller(kChunkKeys, end - key);
      find_scores(key, keys);
      find_weights(keys);
      add_values(key, keys, key == begin);
    }
    write_outputs();
  }

 private:
  using Sums = Ints[kPairRows][Vectors];

  // One step of a product: each row's word, `stride` apart, times the same vectors.
  RECKON_INLINE static void multiply(Sums& sums, const int32_t* words, size_t stride,
                                     const Floats (&columns)[Vectors]) {
    RECKON_UNROLL
    for (size_t r = 0; r < kPairRows; ++r) {
      const Ints pair = words[r * stride] + Ints{};
      RECKON_UNROLL
      for (size_t v = 0; v < Vectors; ++v) Multiply(sums[r][v], pair, bits(columns[v]));
    }
  }

  [[gnu::noinline]] void pack_queries() {
    const size_t pairs = h_.size / 2;
    auto* rows = reinterpret_cast<float*>(scores_);
    const float step = gather(h_.queries + first_ * h_.stride, count_, Vectors * kLanes, h_, rows) / kKeyRange;
    score_step_ = larger(step * packed_.key_step, 1e-30F);
    for (size_t v = 0; v < Vectors; ++v) {
      for (size_t d = 0; d < pairs; d += kLanes) {
        Floats square[kLanes];
        RECKON_UNROLL
        for (size_t i = 0; i < kLanes; ++i) {
          const float* row = rows + (v * kLanes + i) * 2 * pairs + d;
          square[i] = from_bits(pair_up(load(row), load(row + pairs), 1 / step));
        }
        transpose(square);
        RECKON_UNROLL
        for (size_t i = 0; i < kLanes; ++i) queries_[d + i][v] = square[i];
      }
    }
  }

  // Also raises the peaks, and notes how much smaller that makes the weights of earlier chunks.
  [[gnu::noinline]] void find_scores(size_t first_key, size_t keys) {
    const size_t pairs = h_.size / 2;
    // Every query of the tile sees these.
    const size_t shared_begin = first_seen(h_, first_ + count_ - 1);
    const size_t shared_end = end_seen(h_, first_);
    Floats peaks[Vectors];
    for (size_t v = 0; v < Vectors; ++v) peaks[v] = peaks_[v];
    for (size_t at = 0; at < keys; at += kPairRows) {
      const size_t key = first_key + at;
      Sums sums = {};
      for (size_t d = 0; d < pairs; d += kLanes) {
        RECKON_UNROLL
        for (size_t i = 0; i < kLanes; ++i) multiply(sums, packed_.keys + key * pairs + d + i, pairs, queries_[d + i]);
      }
      RECKON_UNROLL
      for (size_t r = 0; r < kPairRows; ++r) {
        RECKON_UNROLL
        for (size_t v = 0; v < Vectors; ++v) scores_[at + r][v] = to_floats(sums[r][v]);
      }
      if (key < shared_begin || key + kPairRows > shared_end) hide_unseen(key, at);
      RECKON_UNROLL
      for (size_t r = 0; r < kPairRows; r += 2) {
        RECKON_UNROLL
        for (size_t v = 0; v < Vectors; ++v)
          peaks[v] = larger(peaks[v], larger(scores_[at + r][v], scores_[at + r + 1][v]));
      }
    }
    for (size_t v = 0; v < Vectors; ++v)
      shrinkage_[v] = exp2_negative((peaks_[v] - peaks[v]) * score_step_), peaks_[v] = peaks[v];
  }

  RECKON_INLINE void hide_unseen(size_t first_key, size_t at) {
    for (size_t r = 0; r < kPairRows; ++r) {
      const size_t key = first_key + r;
      const int reach = key < h_.tokens ? static_cast<int>(smaller(h_.reach, h_.tokens)) : -1;
      for (size_t v = 0; v < Vectors; ++v) {
        const Ints distance = kLane + (static_cast<int>(first_ + v * kLanes) - static_cast<int>(key));
        scores_[at + r][v] = larger(distance, -distance) <= reach ? scores_[at + r][v] : splat(kHiddenScore);
      }
    }
  }

  // The pairs of weights take the place of the first half of the scores.
  [[gnu::noinline]] void find_weights(size_t keys) {
    Floats peaks[Vectors];
    Ints sums[Vectors] = {};
    const float step = score_step_ * 0x1p23F;
    for (size_t v = 0; v < Vectors; ++v) peaks[v] = peaks_[v];
    for (size_t at = 0; at < keys; at += 2) {
      RECKON_UNROLL
      for (size_t v = 0; v < Vectors; ++v) {
        const Ints pair = pair_rounded(rounded_weight((scores_[at][v] - peaks[v]) * step),
                                       rounded_weight((scores_[at + 1][v] - peaks[v]) * step));
        scores_[at / 2][v] = from_bits(pair);
        Multiply(sums[v], pair, 0x10001 + Ints{});
      }
    }
    for (size_t v = 0; v < Vectors; ++v) weight_sums_[v] = weight_sums_[v] * shrinkage_[v] + to_floats(sums[v]);
  }

  [[gnu::noinline]] void add_values(size_t first_key, size_t keys, bool is_first) {
    const size_t size = h_.size;
    for (size_t d = 0; d < size; d += kPairRows) {
      Sums sums = {};
      const int32_t* values = packed_.values + first_key / 2 * size + d;
      for (size_t at = 0; at < keys / 2; at += kPairRows / 2) {
        RECKON_UNROLL
        for (size_t i = 0; i < kPairRows / 2; ++i) multiply(sums, values + (at + i) * size, 1, scores_[at + i]);
      }
      RECKON_UNROLL
      for (size_t r = 0; r < kPairRows; ++r) {
        RECKON_UNROLL
        for (size_t v = 0; v < Vectors; ++v) {
          const Floats sum = to_floats(sums[r][v]);
          totals_[d + r][v] = is_first ? sum : totals_[d + r][v] * shrinkage_[v] + sum;
        }
      }
    }
  }

  [[gnu::noinline]] void write_outputs() {
    const size_t stride = h_.out_stride;
    for (size_t v = 0; v < Vectors; ++v) {
      const Floats scale = packed_.value_step / larger(weight_sums_[v], splat(1));
      const size_t rows = count_ - v * kLanes;
      float* out = h_.out + (first_ + v * kLanes) * stride;
      for (size_t d = 0; d < h_.size; d += kLanes) {
        Floats square[kLanes];
        RECKON_UNROLL
        for (size_t i = 0; i < kLanes; ++i) square[i] = totals_[d + i][v] * scale;
        transpose(square);
        RECKON_UNROLL
        for (size_t i = 0; i < kLanes; ++i) {
          if (i < rows) store(out + i * stride + d, square[i]);
        }
      }
    }
  }

  const Head h_;
  const PackedHead packed_;
  const size_t first_;
  const size_t count_;
  float score_step_ = 0;
  Floats peaks_[Vectors];
  Floats shrinkage_[Vectors];
  Floats weight_sums_[Vectors];
  Floats queries_[kLargestHead / 2][Vectors];
  Floats scores_[kChunkKeys][Vectors];
  Floats totals_[kLargestHead][Vectors];
};

template <MultiplyPairs Multiply>
void attend_int16(const Head& h, float* scratch) {
  if (h.size % kF32Panel != 0 || h.size > kLargestHead) return attend(h, scratch);
  const PackedHead packed = pack_int16(h, scratch);
  for (size_t done = 0; done < h.query_count; done += 2 * kLanes) {
    const size_t count = smaller(2 * kLanes, h.query_count - done);
    if (count > kLanes) {
      QueryTile<2, Multiply>(h, packed, h.first_query + done, count).attend();
    } else {
      QueryTile<1, Multiply>(h, packed, h.first_query + done, count).attend();
    }
  }
}

}  // namespace
}  // namespace reckon::kernels
