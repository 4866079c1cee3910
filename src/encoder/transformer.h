// A transformer encoder's weights, in the one shape that every supported family is loaded into.
#pragma once

#include <optional>
#include <vector>

#include "encoder/linear.h"

namespace reckon::encoder {

struct LayerNorm {
  kernels::Buffer<float> gain;  // Both are padded with zeros.
  kernels::Buffer<float> bias;
  float epsilon = 0;
  size_t width = 0;

  [[nodiscard]] kernels::Norm view() const { return {gain.data(), bias.data(), epsilon, width}; }
};

struct Layer {
  static constexpr size_t kEverything = size_t{1} << 30;

  Linear qkv;
  std::optional<size_t> rotary;  // Which of the model's rotary bases turns its queries and keys.
  size_t reach = kEverything;    // A token attends to this many on either side.
  Linear attention_out;
  LayerNorm after_attention;
  Linear up;
  Linear down;
  LayerNorm after_feed_forward;
};

// An id's top byte is the token's shape, such as its letter case, which an adapter can give an embedding of its own.
constexpr int kShapeShift = 24;
constexpr size_t kShapes = 9;

struct Transformer {
  Arithmetic arithmetic{};
  size_t width = 0;
  size_t heads = 0;
  size_t max_tokens = 0;

  // The tables stay in the mapped file, so only the rows in use take memory.
  const store::Tensor* words = nullptr;
  const store::Tensor* positions = nullptr;  // Null if positions are rotary.
  size_t first_position = 0;
  int32_t padding_id = -1;  // RoBERTa gives this token the position before the first, wherever it stands.
  std::vector<float> rotary_bases;
  std::vector<float> token_type;
  std::vector<float> shapes;  // [shape][width], or empty.
  LayerNorm after_embedding;

  std::vector<Layer> layers;
  bool norms_feed_residual = true;  // Otherwise a norm's output goes only to the next product.
  kernels::Activation activation = kernels::Activation::kGelu;

  [[nodiscard]] size_t stride() const { return kernels::padded(width); }
  [[nodiscard]] size_t head_size() const { return width / heads; }
};

}  // namespace reckon::encoder
