// Every instruction set that this machine can run or emulate, against plain loops in double precision.
#include <cmath>

#include "kernels/buffer.h"
#include "kernels/dispatch.h"
#include "kernels/pack.h"
#include "support.h"

namespace reckon::kernels {

extern const KernelSet kEmulatedAvx512;

namespace {

Buffer<float> random_floats(size_t count, Random& random, float scale = 1) {
  Buffer<float> values(count);
  for (float& value : values) value = (random.unit() + random.unit() + random.unit() - 1.5F) * 2 * scale;
  return values;
}

double dot(const float* a, const float* b, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += static_cast<double>(a[i]) * b[i];
  return sum;
}

class Kernels : public testing::TestWithParam<const KernelSet*> {
 protected:
  static constexpr size_t kInputs = 9 * kGroup;
  static constexpr size_t kOutputs = kGroup;

  [[nodiscard]] Buffer<float> int8_product(const Buffer<float>& rows, Buffer<float> weights,
                                           const Buffer<float>& bias) const {
    constexpr size_t kGroups = kInputs / kGroup;
    const size_t count = rows.size() / kInputs;
    Buffer<WeightBlock> blocks(kOutputs / kPanel * kGroups);
    Buffer<float> scales(kOutputs);
    for (size_t o = 0; o < kOutputs; ++o)
      scales[o] = pack_int8_row(set, {&weights[o * kInputs], kInputs}, o, blocks.data());
    Buffer<float> steps((count + kTileRows) * kGroups);
    Buffer<uint8_t> bytes(steps.size() * kGroup);
    for (size_t r = 0; r < count; ++r) {
      const size_t slot = slot_of_row(r, kGroups);
      set.quantize(&rows[r * kInputs], kGroups, Activation::kNone, &bytes[slot * kGroup], &steps[slot]);
    }

    const Int8Rows operand{bytes.data(), steps.data(), count};
    const Int8Matrix matrix{blocks.data(), scales.data(), bias.data(), kOutputs, kGroups};
    Buffer<float> out(count * kOutputs);
    Buffer<float> in_32_bits(out.size());
    set.multiply_int8(operand, matrix, out.data());
    kPortable.multiply_int8(operand, matrix, in_32_bits.data());
    for (size_t i = 0; i < out.size(); ++i)
      EXPECT_NEAR(out[i], in_32_bits[i], 1e-4 * (1 + std::abs(out[i]))) << "clipped";
    return out;
  }

  static void expect_product(const Buffer<float>& out, const Buffer<float>& rows, const Buffer<float>& weights,
                             const Buffer<float>& bias, double tolerance) {
    for (size_t i = 0; i < out.size(); ++i) {
      const float* row = &rows[i / kOutputs * kInputs];
      const float* column = &weights[i % kOutputs * kInputs];
      const double size = std::sqrt(dot(row, row, kInputs) * dot(column, column, kInputs));
      ASSERT_NEAR(out[i], dot(row, column, kInputs) + bias[i % kOutputs], tolerance * size + 1e-6) << i;
    }
  }

  const KernelSet& set = *GetParam();
  Random random{7};
};

TEST_P(Kernels, MultiplyAnyNumberOfRows) {
  const Buffer<float> weights = random_floats(kOutputs * kInputs, random);
  const Buffer<float> bias = random_floats(kOutputs, random);
  Buffer<float> panels(weights.size());
  for (size_t o = 0; o < kOutputs; ++o) pack_f32_row(set, {&weights[o * kInputs], kInputs}, o, panels.data());
  for (size_t count = 1; count <= 15; ++count) {
    Buffer<float> rows = random_floats(count * kInputs, random);
    rows[5] = 300;  // An outlier, as real activations have.
    Buffer<float> out(count * kOutputs);
    set.multiply_f32(rows.data(), count, {panels.data(), bias.data(), kOutputs, kInputs}, out.data());
    expect_product(out, rows, weights, bias, 1e-6);
    expect_product(int8_product(rows, weights, bias), rows, weights, bias, 3e-3);
  }
}

// A row that points the same way as its weights gives the largest sums that 16 bits ever have to hold.
TEST_P(Kernels, NeverClipInTheWorstCase) {
  Buffer<float> weights = random_floats(kOutputs * kInputs, random);
  for (size_t k = 0; k < kInputs; ++k) {
    weights[k] = 1;
    weights[kInputs + k] = k % kGroup == 0 ? 1 : 0;
    weights[2 * kInputs + k] = k % 2 == 0 ? -1 : 0;
    weights[3 * kInputs + k] = 0;
  }
  Buffer<float> rows = weights;
  for (const float weight : weights) rows.push_back(-weight);
  const Buffer<float> bias(kOutputs);
  expect_product(int8_product(rows, weights, bias), rows, weights, bias, 3e-2);
}

TEST_P(Kernels, Activate) {
  Buffer<float> row = random_floats(4 * kGroup, random, 4);
  row[0] = 1e4F;
  row[1] = -1e4F;
  Buffer<float> plain(2 * kGroup);
  Buffer<float> gated(2 * kGroup);
  set.activate(row.data(), 2, Activation::kGelu, plain.data());
  set.activate(row.data(), 2, Activation::kGatedGelu, gated.data());
  for (size_t i = 0; i < plain.size(); ++i) {
    EXPECT_NEAR(plain[i], 0.5 * row[i] * (1 + std::erf(row[i] / std::sqrt(2.0))), 5e-6);
    EXPECT_FLOAT_EQ(gated[i], plain[i] * row[2 * kGroup + i]);
  }
}

TEST_P(Kernels, NormalizeRowsOfAnyWidth) {
  for (const size_t width : {7U, 64U, 312U}) {
    Buffer<float> row = random_floats(padded(width), random);
    const Buffer<float> addend(padded(width), 100);
    Buffer<float> gain(width, 2);
    Buffer<float> bias(width, 3);
    gain.resize(padded(width));
    bias.resize(padded(width));
    double mean = 0;
    for (size_t i = 0; i < width; ++i) mean += row[i] / static_cast<double>(width);
    const double deviation = std::sqrt(dot(row.data(), row.data(), width) / static_cast<double>(width) - mean * mean);
    const Buffer<float> before = row;
    Buffer<float> out(padded(width), 9);
    set.add_normalize(row.data(), addend.data(), {gain.data(), bias.data(), 1e-12F, width}, out.data());
    for (size_t i = 0; i < out.size(); ++i)
      EXPECT_NEAR(out[i], i < width ? (before[i] - mean) / deviation * 2 + 3 : 0, 2e-4);
    EXPECT_FLOAT_EQ(row[0], before[0] + 100);
  }
}

double attended(const Head& h, size_t query, size_t dimension) {
  double total = 0;
  double sum = 0;
  for (size_t key = query - std::min(query, h.reach); key < std::min(h.tokens, query + h.reach + 1); ++key) {
    const double weight = std::exp2(dot(h.queries + query * h.stride, h.keys + key * h.stride, h.size));
    total += weight;
    sum += weight * h.values[key * h.stride + dimension];
  }
  return sum / total;
}

TEST_P(Kernels, Attend) {
  const struct {
    size_t tokens, size, reach, first;
  } cases[] = {{1, 32, 1, 0},  {7, 26, 7, 0},     {33, 32, 33, 0},  {150, 64, 150, 131},
               {90, 32, 9, 3}, {300, 32, 300, 0}, {333, 64, 64, 0}, {301, 32, 140, 7}};
  for (const auto [tokens, size, reach, first] : cases) {
    const Buffer<float> qkv = random_floats(tokens * 3 * size, random, 0.7F);
    for (const auto& [attend, tolerance] : {std::pair{set.attend, 1e-4}, {set.attend_quickly, 5e-3}}) {
      Buffer<float> out(tokens * size, 9);
      Buffer<float> scratch(attention_scratch_floats(tokens, size), NAN);
      const Head head{qkv.data(), &qkv[size], &qkv[2 * size], 3 * size,   tokens, size,
                      reach,      first,      tokens - first, out.data(), size};
      attend(head, scratch.data());
      for (size_t i = 0; i < out.size(); ++i) {
        ASSERT_NEAR(out[i], i / size < first ? 9 : attended(head, i / size, i % size), tolerance) << tokens;
      }
    }
  }
}

// With all inputs equal, every score, weight and value is at its largest at once. With all zero, no scale exists.
TEST_P(Kernels, AttendWithoutOverflow) {
  constexpr size_t kTokens = 300;
  constexpr size_t kSize = 128;
  for (const float value : {-3.0F, 0.0F}) {
    const Buffer<float> inputs(kTokens * kSize, value);
    Buffer<float> out(kTokens * kSize);
    Buffer<float> scratch(attention_scratch_floats(kTokens, kSize));
    set.attend_quickly(
        {inputs.data(), inputs.data(), inputs.data(), kSize, kTokens, kSize, kTokens, 0, 1, out.data(), kSize},
        scratch.data());
    for (size_t i = 0; i < kSize; ++i) ASSERT_NEAR(out[i], value, 1e-3);
  }
}

std::vector<const KernelSet*> sets_to_test() {
  std::vector<const KernelSet*> sets = supported_sets();
#ifdef __x86_64__
  sets.push_back(&kEmulatedAvx512);
#endif
  return sets;
}

INSTANTIATE_TEST_SUITE_P(All, Kernels, testing::ValuesIn(sets_to_test()),
                         [](const auto& set) { return concat(set.index, "_", fold_name(set.param->name)); });

}  // namespace
}  // namespace reckon::kernels
