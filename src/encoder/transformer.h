// A transformer encoder's weights, in the one shape that every supported family is loaded into.
#pragma once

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
  Linear qkv;
  Linear attention_out;
  LayerNorm after_attention;
  Linear up;
  Linear down;
  LayerNorm after_feed_forward;
};

struct Transformer {
  Arithmetic arithmetic{};
  size_t width = 0;
  size_t heads = 0;
  size_t max_tokens = 0;

  // The tables stay in the mapped file, so only the rows in use take memory.
  const store::Tensor* words = nullptr;
  const store::Tensor* positions = nullptr;
  std::vector<float> token_type;
  LayerNorm after_embedding;

  std::vector<Layer> layers;
  kernels::Activation activation = kernels::Activation::kGelu;

  [[nodiscard]] size_t stride() const { return kernels::padded(width); }
  [[nodiscard]] size_t head_size() const { return width / heads; }
};

}  // namespace reckon::encoder
