// One function for each family of models. All that tells them apart ends here.
#include "encoder/families.h"

#include <cmath>
#include <numbers>

#include "base/text.h"

namespace reckon::encoder {
namespace {

using Slice = Linear::Slice;

// What a family with BERT's arithmetic calls each part.
struct BertNames {
  std::string width, heads, inner, layers, activation;
  std::string layer, query, key, value, attention_out, after_attention, up, down, after_feed_forward;
};

BertNames bert_names() {
  return {"hidden_size",          "num_attention_heads",    "intermediate_size",          "num_hidden_layers",
          "hidden_act",           "encoder.layer.",         "attention.self.query",       "attention.self.key",
          "attention.self.value", "attention.output.dense", "attention.output.LayerNorm", "intermediate.dense",
          "output.dense",         "output.LayerNorm"};
}

BertNames distilbert_names() {
  return {"dim",
          "n_heads",
          "hidden_dim",
          "n_layers",
          "activation",
          "transformer.layer.",
          "attention.q_lin",
          "attention.k_lin",
          "attention.v_lin",
          "attention.out_lin",
          "sa_layer_norm",
          "ffn.lin1",
          "ffn.lin2",
          "output_layer_norm"};
}

Transformer begin_model(const Checkpoint& c, const std::string& width, const std::string& heads) {
  Transformer model{.arithmetic = c.arithmetic(), .width = c.size(width), .heads = c.size(heads)};
  if (model.width % model.heads != 0) c.reject_config(concat(width, " is not a multiple of ", heads));
  return model;
}

// Folds the attention scale, and the change to base 2, into the query weights.
Slice as_queries(Slice slice, const Transformer& model) {
  slice.factor = std::numbers::log2e_v<float> / std::sqrt(static_cast<float>(model.head_size()));
  return slice;
}

// One of the equal parts that a matrix stacks.
Slice part(Slice whole, size_t index, size_t parts) {
  whole.count /= parts;
  whole.first = index * whole.count;
  return whole;
}

Transformer load_bert(Checkpoint& c, const BertNames& names, size_t first_position) {
  c.require(names.activation, "gelu");
  c.require("position_embedding_type", "absolute");
  c.require("is_decoder", "false");
  Transformer model = begin_model(c, names.width, names.heads);
  const size_t width = model.width;
  const size_t inner = c.size(names.inner);
  const float epsilon = c.number("layer_norm_eps", 1e-12F);

  model.words = &c.tensor("embeddings.word_embeddings.weight", {0, width});
  model.positions = &c.tensor("embeddings.position_embeddings.weight", {0, width});
  if (model.positions->shape[0] <= first_position) c.reject_config("pad_token_id leaves no positions");
  model.first_position = first_position;
  model.max_tokens = model.positions->shape[0] - first_position;
  if (names.width != "dim") {  // DistilBERT has no token types.
    model.token_type = c.tensor("embeddings.token_type_embeddings.weight", {0, width}).floats();
    model.token_type.resize(width);
  }
  model.after_embedding = c.norm("embeddings.LayerNorm", width, epsilon);
  for (size_t n = 0; n < c.size(names.layers); ++n) {
    const std::string layer = concat(names.layer, n, ".");
    model.layers.push_back({
        .qkv = c.linear({as_queries(c.slice(layer + names.query, width, width), model),
                         c.slice(layer + names.key, width, width), c.slice(layer + names.value, width, width)}),
        .attention_out = c.linear({c.slice(layer + names.attention_out, width, width)}),
        .after_attention = c.norm(layer + names.after_attention, width, epsilon),
        .up = c.linear({c.slice(layer + names.up, inner, width)}),
        .down = c.linear({c.slice(layer + names.down, width, inner)}),
        .after_feed_forward = c.norm(layer + names.after_feed_forward, width, epsilon),
    });
  }
  return model;
}

// Newer files' keys win over the older ones.
float rotary_base(const Checkpoint& c, bool global) {
  const json::Value newer = c.config()["rope_parameters"][global ? "full_attention" : "sliding_attention"];
  if (c.config()["rope_scaling"].is_set() || (newer["rope_type"].is_set() && !newer["rope_type"].equals("default"))) {
    c.reject_config("rope_scaling, and a rope_type other than default, are not supported");
  }
  const float global_base = c.number("global_rope_theta", 160'000);
  const float local_base = c.number("local_rope_theta", c.config()["local_rope_theta"].exists() ? global_base : 10'000);
  return static_cast<float>(newer["rope_theta"].number().value_or(global ? global_base : local_base));
}

// Its norms come before each half of a layer, so each is stored with the half before it.
Transformer load_modernbert(Checkpoint& c) {
  c.require("hidden_activation", "gelu");
  Transformer model = begin_model(c, "hidden_size", "num_attention_heads");
  if (model.head_size() % 2 != 0) c.reject_config("the size of a head is odd");
  const size_t width = model.width;
  const size_t inner = c.size("intermediate_size");
  const size_t layers = c.size("num_hidden_layers");
  const float epsilon = c.number("norm_eps", 1e-5F);
  const bool norm_bias = c.config()["norm_bias"].is_true();
  const bool attention_bias = c.config()["attention_bias"].is_true();
  const bool mlp_bias = c.config()["mlp_bias"].is_true();

  model.norms_feed_residual = false;
  model.activation = kernels::Activation::kGatedGelu;
  model.max_tokens = c.size("max_position_embeddings");
  model.rotary_bases = {rotary_base(c, /*global=*/true), rotary_base(c, /*global=*/false)};
  model.words = &c.tensor("embeddings.tok_embeddings.weight", {0, width});
  model.after_embedding = c.norm("embeddings.norm", width, epsilon, norm_bias);
  for (size_t n = 0; n < layers; ++n) {
    const std::string layer = concat("layers.", n, ".");
    const json::Value type = c.config()["layer_types"].at(n);
    const bool global = type.is_set() ? type.equals("full_attention") : n % c.size("global_attn_every_n_layers") == 0;
    const Slice qkv = c.slice(layer + "attn.Wqkv", 3 * width, width, attention_bias);
    const Slice up = c.slice(layer + "mlp.Wi", 2 * inner, width, mlp_bias);
    model.layers.push_back({
        .qkv = c.linear({as_queries(part(qkv, 0, 3), model), part(qkv, 1, 3), part(qkv, 2, 3)}),
        .rotary = global ? 0U : 1U,
        .reach = global ? Layer::kEverything : c.size("local_attention") / 2,
        .attention_out = c.linear({c.slice(layer + "attn.Wo", width, width, attention_bias)}),
        .after_attention = c.norm(layer + "mlp_norm", width, epsilon, norm_bias),
        .up = c.linear({part(up, 0, 2), part(up, 1, 2)}),
        .down = c.linear({c.slice(layer + "mlp.Wo", width, inner, mlp_bias)}),
        .after_feed_forward =
            c.norm(n + 1 < layers ? concat("layers.", n + 1, ".attn_norm") : "final_norm", width, epsilon, norm_bias),
    });
  }
  return model;
}

}  // namespace

Transformer load_transformer(Checkpoint& checkpoint) {
  const std::string type = checkpoint.config()["model_type"].string();
  if (type == "bert") return load_bert(checkpoint, bert_names(), 0);
  if (type == "distilbert") return load_bert(checkpoint, distilbert_names(), 0);
  if (type == "roberta" || type == "xlm-roberta") {
    const auto padding = static_cast<uint32_t>(checkpoint.config()["pad_token_id"].integer().value_or(1));
    Transformer model = load_bert(checkpoint, bert_names(), size_t{padding} + 1);
    model.padding_id = static_cast<int32_t>(padding);
    return model;
  }
  if (type == "modernbert") return load_modernbert(checkpoint);
  checkpoint.reject_config("the model_type " + quote(type) + " is not supported");
}

TaskHead load_task_head(Checkpoint& c, size_t width, bool per_token) {
  const std::string type = c.config()["model_type"].string();
  const bool is_roberta = type.ends_with("roberta") && !per_token;
  TaskHead head{.kernels = c.arithmetic().kernels, .pooling = per_token ? Pooling::kNone : Pooling::kFirst};
  if (type == "modernbert") {
    c.require("classifier_activation", "gelu");
    if (!per_token && c.config()["classifier_pooling"].equals("mean")) head.pooling = Pooling::kMean;
    head.dense = c.exact_linear(c.slice("head.dense", width, width, c.config()["classifier_bias"].is_true()));
    head.activation = [](float v) { return 0.5F * v * (1 + std::erf(v / std::numbers::sqrt2_v<float>)); };
    head.norm = c.norm("head.norm", width, c.number("norm_eps", 1e-5F), c.config()["norm_bias"].is_true());
  } else if (type == "distilbert" && !per_token) {
    head.dense = c.exact_linear(c.slice("pre_classifier", width, width));
    head.activation = [](float v) { return std::max(v, 0.0F); };
  } else if (!per_token) {
    head.dense = c.exact_linear(c.slice(is_roberta ? "classifier.dense" : "pooler.dense", width, width));
    head.activation = [](float v) { return std::tanh(v); };
  }
  const std::string classifier = is_roberta ? "classifier.out_proj" : "classifier";
  head.labels = c.tensor(classifier + ".weight", {0, width}).shape[0];
  head.classifier = c.exact_linear(c.slice(classifier, head.labels, width));
  head.labels_exclude_each_other = head.labels > 1 && !c.config()["problem_type"].equals("multi_label_classification");
  return head;
}

}  // namespace reckon::encoder
