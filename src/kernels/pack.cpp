#include "kernels/pack.h"

#include <cmath>

#include "kernels/simd.h"

namespace reckon::kernels {
namespace {

// vpmaddubsw clips a pair of products at 16 bits. With activations up to 255 it never has to if the pair's weights
// sum to 128 at most, which 126.9 does after rounding.
constexpr float kPairLimit = 126.9F;

static_assert(kLanes == 4, "a vector is one quad here");

float quantization_step(std::span<const float> row) {
  Floats longest{};
  Floats peak{};
  for (size_t group = 0; group < row.size(); group += kGroup) {
    Floats squares{};
    for (size_t k = group; k < group + kGroup; k += 4) {
      const Floats quad = load(&row[k]);
      squares += quad * quad;
      peak = larger(peak, larger(magnitude(quad), magnitude(quad + partner<1>(quad))));
    }
    longest = larger(longest, squares + partner<1>(squares));
  }
  return larger(std::sqrt(max_across(longest)[0]) / kHalfLength, max_across(peak)[0] / kPairLimit) + 1e-30F;
}

}  // namespace

float pack_int8_row(const KernelSet& set, std::span<float> row, size_t output, WeightBlock* blocks) {
  const size_t groups = row.size() / kGroup;
  set.rotate(row.data(), groups);
  const float step = quantization_step(row);
  const float inverse = 1 / step;
  for (size_t g = 0; g < groups; ++g) {
    WeightBlock& block = blocks[output / kPanel * groups + g];
    Ints sums{};
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const Ints weights = bits(load(&row[g * kGroup + quad * 4]) * inverse + kRounder) - bits(splat(kRounder));
      sums += weights;
      for (size_t k = 0; k < 4; ++k) block.quads[quad][output % kPanel][k] = static_cast<int8_t>(weights[k]);
    }
    block.negated_sums[output % kPanel][0] = static_cast<int16_t>(-sums[0] - sums[1]);
    block.negated_sums[output % kPanel][1] = static_cast<int16_t>(-sums[2] - sums[3]);
  }
  return step / kGroup;  // The two rotations each multiplied by 8.
}

void pack_f32_row(const KernelSet& set, std::span<const float> row, size_t output, float* panels) {
  const size_t column = output % set.f32_panel;
  float* panel = panels + (output - column) * row.size();
  for (size_t k = 0; k < row.size(); ++k) panel[k * set.f32_panel + column] = row[k];
}

}  // namespace reckon::kernels
