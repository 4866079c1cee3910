// One batch of texts going through a transformer. The texts' tokens are laid end to end, with no padding.
#pragma once

#include <span>
#include <vector>

#include "encoder/transformer.h"

namespace reckon::encoder {

// One thread's working memory. Like a Pass's, it grows to the largest text seen and is then reused.
struct Scratch {
  Operand operand;
  kernels::Buffer<float> wide;
  kernels::Buffer<float> narrow;
  kernels::Buffer<float> attention;
};

// The last layer's output for one text: a row per token.
struct Hidden {
  const float* rows;
  size_t tokens;
  size_t width;
  size_t stride;

  [[nodiscard]] std::vector<float> mean() const;
  [[nodiscard]] std::vector<float> embedding() const;  // The mean, at unit length.
};

// The work comes in stages. A stage's tasks may run on any threads in any order, once the stage before is done.
class Pass {
 public:
  explicit Pass(const Transformer& model) : model_(model) {}

  void clear();
  void add(std::span<const int32_t> ids);  // At most the model's max_tokens.

  [[nodiscard]] size_t tokens() const { return ids_.size(); }
  [[nodiscard]] size_t stages() const { return 1 + 2 * model_.layers.size(); }
  [[nodiscard]] size_t tasks(size_t stage) const;
  void run(size_t stage, size_t task, Scratch& scratch);

  [[nodiscard]] Hidden result(size_t text) const;

 private:
  struct Block {
    size_t first;
    size_t rows;
  };

  struct Stretch {
    size_t text_start;
    size_t text_tokens;
    size_t first_query;  // Within the text.
    size_t queries;
  };

  [[nodiscard]] size_t blocks() const;
  [[nodiscard]] Block block(size_t index) const;
  float* row(kernels::Buffer<float>& matrix, size_t token) const { return &matrix[token * model_.stride()]; }

  float* angles(size_t token, size_t base);  // Half a head's cosines, and then its sines.

  void find_angles(size_t token);
  void embed(Block block, Scratch& scratch);
  void project(const Layer& layer, Block block, Scratch& scratch);
  void attend(const Layer& layer, Stretch stretch, size_t head, Scratch& scratch);
  void finish_layer(size_t index, Block block, Scratch& scratch);
  void add_normalize(Block block, const LayerNorm& norm, const Linear* next, Scratch& scratch);

  const Transformer& model_;
  std::vector<int32_t> ids_;
  std::vector<size_t> positions_;
  std::vector<Stretch> stretches_;
  kernels::Buffer<float> angles_;
  std::vector<size_t> starts_{0};
  kernels::Buffer<float> residual_;
  kernels::Buffer<float> qkv_;
  kernels::Buffer<float> context_;
};

}  // namespace reckon::encoder
