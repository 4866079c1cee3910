// Times each kernel at real models' shapes, as a share of what the core does in a loop that touches no memory.
#include <cstdio>
#include <functional>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "kernels/buffer.h"
#include "kernels/dispatch.h"

namespace reckon::kernels {
namespace {

constexpr size_t kRows = 48;
constexpr int kPeakTurns = 20'000;

// Twelve independent chains, which is enough to fill every pipe.
#define RECKON_PEAK_LOOP(step)                                                                                    \
  [] {                                                                                                            \
    for (int turn = 0; turn < kPeakTurns; ++turn) {                                                               \
      asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" step "\n.endr" ::                                         \
                       : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
                         "xmm11", "xmm13");                                                                       \
    }                                                                                                             \
    asm volatile("vzeroupper");                                                                                   \
  }

struct Work {
  std::string name;
  double operations;  // A multiply-add counts as two.
  std::function<void()> run;
  size_t peak = 0;  // Which of the first three it is held against.
  double best_rate = 0;
};

std::vector<Work> peaks(const KernelSet& set) {
  const auto operations = [](double per_step) { return per_step * 2 * 12 * kPeakTurns; };
  if (&set == &kAvx512) {
    return {{"Peak, int8", operations(64), RECKON_PEAK_LOOP("vpdpbusd %%zmm14, %%zmm15, %%zmm\\n"), 0},
            {"Peak, int16", operations(32), RECKON_PEAK_LOOP("vpdpwssd %%zmm14, %%zmm15, %%zmm\\n"), 1},
            {"Peak, f32", operations(16), RECKON_PEAK_LOOP("vfmadd231ps %%zmm14, %%zmm15, %%zmm\\n"), 2}};
  }
  return {{"Peak, int8", operations(32),
           RECKON_PEAK_LOOP("vpmaddubsw %%ymm14, %%ymm15, %%ymm13; vpaddw %%ymm13, %%ymm\\n, %%ymm\\n"), 0},
          {"Peak, int16", operations(16),
           RECKON_PEAK_LOOP("vpmaddwd %%ymm14, %%ymm15, %%ymm13; vpaddd %%ymm13, %%ymm\\n, %%ymm\\n"), 1},
          {"Peak, f32", operations(8), RECKON_PEAK_LOOP("vfmadd231ps %%ymm14, %%ymm15, %%ymm\\n"), 2}};
}

struct Memory {
  Memory() {
    Random random(1);
    for (float& value : floats) value = random.unit() - 0.5F;
  }

  Buffer<float> floats = Buffer<float>(size_t{1} << 21);
  Buffer<float> out = Buffer<float>(size_t{1} << 19);
  Buffer<float> scratch = Buffer<float>(attention_scratch_floats(512, 64));
  Buffer<uint8_t> bytes = Buffer<uint8_t>(kRows * 2304);
  Buffer<WeightBlock> blocks = Buffer<WeightBlock>(2304 / kPanel * 24);
};

void add_products(std::vector<Work>& all, const KernelSet& set, Memory& m) {
  const float* floats = m.floats.data();
  for (const auto& [rows, inputs, outputs] : {std::tuple<size_t, size_t, size_t>{16, 384, 1536},
                                              {kRows, 384, 1536},
                                              {kRows, 1536, 384},
                                              {kRows, 768, 2304}}) {
    const Int8Rows operand{m.bytes.data(), floats, rows};
    const Int8Matrix matrix{m.blocks.data(), floats, floats, outputs, inputs / kGroup};
    all.push_back({concat("Linear, int8: ", rows, " x ", inputs, " x ", outputs),
                   2.0 * static_cast<double>(rows * inputs * outputs),
                   [=, &set, &m] { set.multiply_int8(operand, matrix, m.out.data()); }, 0});
  }
  for (const auto& [tokens, size] : {std::pair<size_t, size_t>{64, 32}, {512, 32}, {512, 64}}) {
    const Head head{floats, floats + 12 * size, floats + 24 * size, 36 * size, tokens, size, tokens, 0,
                    tokens, m.out.data(),       12 * size};
    all.push_back({concat("Attention with softmax, int16: ", tokens, " tokens x ", size),
                   4.0 * static_cast<double>(tokens * tokens * size),
                   [=, &set, &m] { set.attend_quickly(head, m.scratch.data()); }, 1});
  }
  all.push_back({"Linear, f32: 48 x 384 x 1536", 2.0 * kRows * 384 * 1536,
                 [=, &set, &m] { set.multiply_f32(floats, kRows, {floats, floats, 1536, 384}, m.out.data()); }, 2});
}

// Here every f32 vector instruction that a value needs counts as a multiply-add.
void add_rows(std::vector<Work>& all, const KernelSet& set, Memory& m) {
  const float* floats = m.floats.data();
  const auto add = [&](const char* name, size_t width, double instructions, auto visit) {
    all.push_back({name, 2 * instructions * static_cast<double>(kRows * width),
                   [=] {
                     for (size_t row = 0; row < kRows; ++row) visit(row * width);
                   },
                   2});
  };
  add("Rotate and quantise: 384", 384, 10,
      [=, &set, &m](size_t at) { set.quantize(floats + at, 6, Activation::kNone, m.bytes.data(), m.out.data()); });
  add("GELU, rotate and quantise: 1536", 1536, 21,
      [=, &set, &m](size_t at) { set.quantize(floats + at, 24, Activation::kGelu, m.bytes.data(), m.out.data()); });
  add("Add and normalise: 384", 384, 7, [=, &set, &m](size_t at) {
    set.add_normalize(&m.out[at], floats + at, {floats, floats, 1e-5F, 384}, &m.out[at]);
  });
}

}  // namespace
}  // namespace reckon::kernels

int main() {
  using namespace reckon;
  using namespace reckon::kernels;
  const KernelSet& set = chosen_set();
  if (&set == &kPortable) return std::puts("error: this needs AVX2 or AVX-512"), 1;
  Memory memory;
  std::vector<Work> all = peaks(set);
  add_products(all, set, memory);
  add_rows(all, set, memory);
  // Each one's best of many short turns, so that a neighbour on the core does not count.
  for (const Instant end = Clock::now() + 5s; Clock::now() < end;) {
    for (Work& work : all) {
      work.run();
      const Instant start = Clock::now();
      work.run();
      work.best_rate = std::max(work.best_rate, work.operations / seconds(Clock::now() - start));
    }
  }
  std::printf("| Kernel, %s | µs | G operations/s | Share of peak |\n|---|--:|--:|--:|\n", set.name);
  for (const Work& work : all) {
    std::printf("| %s | %.1f | %.0f | %.0f%% |\n", work.name.c_str(), work.operations / work.best_rate * 1e6,
                work.best_rate / 1e9, 100 * work.best_rate / all[work.peak].best_rate);
  }
}
