// The encoder's arithmetic, as one table of functions per instruction set.
//
// The int8 scheme. A row is cut into groups of 64 values, and each group is rotated by a Hadamard transform, which
// spreads outliers and leaves dot products unchanged. Each group is then scaled so that both of its halves (the
// first and the last two values of every four) have a Euclidean length of at most 181. By Cauchy-Schwarz a half's
// dot product fits 16 bits, so AVX2 can add sixteen vpmaddubsw results before it widens once, and stay exact.
#pragma once

#include <cstddef>
#include <cstdint>

namespace reckon::kernels {

constexpr size_t kGroup = 64;       // Rows are padded with zeros to a multiple of this.
constexpr float kHalfLength = 178;  // Rounding 32 values adds up to 2.83, which stays under 181.
constexpr size_t kPanel = 16;       // Outputs whose weights are stored together.
constexpr size_t kQuads = kGroup / 4;
constexpr size_t kTileRows = 6;

// One group's weights for one panel. The same layout serves vpmaddubsw, vpdpbusd and sdot.
struct alignas(64) WeightBlock {
  int16_t negated_sums[kPanel][2];  // Per half: they cancel the 128 that makes activations unsigned.
  int8_t quads[kQuads][kPanel][4];
};

struct Int8Matrix {
  const WeightBlock* blocks;  // [panel][group]
  const float* scales;        // Per output.
  const float* bias;
  size_t outputs;
  size_t groups;
};

// Rows are interleaved in tiles, so that a kernel finds all of a tile's values at fixed offsets from one pointer.
struct Int8Rows {
  const uint8_t* values;  // [tile][group][row in the tile][64], each with 128 added.
  const float* scales;    // [tile][group][row in the tile]
  size_t count;
};

// Where a row's first scale is. Its first values are at kGroup times this.
constexpr size_t slot_of_row(size_t row, size_t groups) { return (row - row % kTileRows) * groups + row % kTileRows; }

struct F32Matrix {
  const float* panels;  // [outputs / f32_panel][inputs][f32_panel]
  const float* bias;
  size_t outputs;
  size_t inputs;
};

enum class Activation : uint8_t {
  kNone,
  kGelu,
  kGatedGelu,  // The row is twice as wide: GELU of its first half, times its second.
};

struct Norm {
  const float* gain;
  const float* bias;
  float epsilon;
  size_t width;
};

// One head of one sequence. Scores are already scaled, and in base 2.
struct Head {
  const float* queries;
  const float* keys;
  const float* values;
  size_t stride;  // Between tokens, in all three.
  size_t tokens;
  size_t size;
  size_t reach;        // A token sees this many on either side.
  size_t first_query;  // Only these tokens' outputs are wanted.
  size_t query_count;
  float* out;
  size_t out_stride;
};

constexpr size_t padded(size_t count) { return (count + kGroup - 1) / kGroup * kGroup; }
constexpr size_t attention_scratch_floats(size_t tokens, size_t head_size) {
  return padded(tokens) * (2 * padded(head_size) + kTileRows);
}

// Matrices have padded dimensions, and `out` has `outputs` floats per row. A row's result never depends on the
// other rows.
struct KernelSet {
  const char* name;
  size_t f32_panel;
  void (*rotate)(float* row, size_t groups);
  void (*activate)(const float* row, size_t groups, Activation activation, float* out);
  // `values` and `scales` point at the row's slot.
  void (*quantize)(const float* row, size_t groups, Activation activation, uint8_t* values, float* scales);
  void (*multiply_int8)(const Int8Rows& rows, const Int8Matrix& matrix, float* out);
  void (*multiply_f32)(const float* rows, size_t count, const F32Matrix& matrix, float* out);
  // row += addend, unless that is null; then out = LayerNorm(row). `out` may be either of them.
  void (*add_normalize)(float* row, const float* addend, const Norm& norm, float* out);
  void (*attend)(const Head& head, float* scratch);
  void (*attend_quickly)(const Head& head, float* scratch);  // To about three digits.
};

extern const KernelSet kPortable;
extern const KernelSet kAvx2;
extern const KernelSet kAvx512;
extern const KernelSet kNeon;

}  // namespace reckon::kernels
