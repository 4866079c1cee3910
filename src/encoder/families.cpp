#include "encoder/families.h"

#include <cmath>
#include <numbers>

#include "base/text.h"

namespace reckon::encoder {
namespace {

// A setting that would change the arithmetic must be absent or have the value that is implemented.
void require(const Checkpoint& checkpoint, const std::string& key, std::string_view implemented) {
  const json::Value value = checkpoint.config()[key];
  if (value.is_set() && !value.equals(implemented) && value.raw() != implemented) {
    checkpoint.reject_config(concat(key, " is ", quote(value.raw()), ", and only ", implemented, " is supported"));
  }
}

// Folds the attention scale, and the change to base 2, into the query weights.
Linear::Slice as_queries(Linear::Slice slice, const Transformer& model) {
  slice.factor = std::numbers::log2e_v<float> / std::sqrt(static_cast<float>(model.head_size()));
  return slice;
}

Transformer load_bert(Checkpoint& c) {
  require(c, "hidden_act", "gelu");
  require(c, "position_embedding_type", "absolute");
  require(c, "is_decoder", "false");
  Transformer model;
  model.arithmetic = c.arithmetic();
  const size_t width = model.width = c.size("hidden_size");
  model.heads = c.size("num_attention_heads");
  if (width % model.heads != 0) c.reject_config("the hidden size is not a multiple of the number of heads");
  const size_t inner = c.size("intermediate_size");
  const auto epsilon = static_cast<float>(c.config()["layer_norm_eps"].number().value_or(1e-12));

  model.words = &c.tensor("embeddings.word_embeddings.weight", {0, width});
  model.positions = &c.tensor("embeddings.position_embeddings.weight", {0, width});
  model.max_tokens = model.positions->shape[0];
  model.token_type = c.tensor("embeddings.token_type_embeddings.weight", {0, width}).floats();
  model.token_type.resize(width);
  model.after_embedding = c.norm("embeddings.LayerNorm", width, epsilon);
  for (size_t n = 0; n < c.size("num_hidden_layers"); ++n) {
    const std::string layer = concat("encoder.layer.", n, ".");
    model.layers.push_back({
        .qkv = c.linear({as_queries(c.slice(layer + "attention.self.query", width, width), model),
                         c.slice(layer + "attention.self.key", width, width),
                         c.slice(layer + "attention.self.value", width, width)}),
        .attention_out = c.linear({c.slice(layer + "attention.output.dense", width, width)}),
        .after_attention = c.norm(layer + "attention.output.LayerNorm", width, epsilon),
        .up = c.linear({c.slice(layer + "intermediate.dense", inner, width)}),
        .down = c.linear({c.slice(layer + "output.dense", width, inner)}),
        .after_feed_forward = c.norm(layer + "output.LayerNorm", width, epsilon),
    });
  }
  return model;
}

}  // namespace

Transformer load_transformer(Checkpoint& checkpoint) {
  const std::string type = checkpoint.config()["model_type"].string();
  if (type == "bert") return load_bert(checkpoint);
  checkpoint.reject_config("the model_type " + quote(type) + " is not supported");
}

}  // namespace reckon::encoder
