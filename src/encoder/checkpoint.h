// A Hugging Face checkpoint: config.json and model.safetensors. Everything here throws a Failure naming the key or
// tensor at fault.
#pragma once

#include <optional>
#include <string>

#include "encoder/transformer.h"
#include "encoder/weight_cache.h"
#include "hub/hub.h"
#include "json/document.h"

namespace reckon::encoder {

// config.json alone, for what must be decided before the weights are read.
class ModelConfig {
 public:
  explicit ModelConfig(hub::Model& model);
  ModelConfig(const ModelConfig&) = delete;
  ModelConfig& operator=(const ModelConfig&) = delete;

  [[nodiscard]] json::Value root() const { return document_.root(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[noreturn]] void reject(std::string cause) const;

 private:
  std::string path_;
  std::string text_;
  json::Document document_;
};

class Checkpoint {
 public:
  // An `adapter` is merged into the weights as they are read. It must last until finish_loading().
  Checkpoint(hub::Model& model, Arithmetic arithmetic, const store::TensorFile* adapter = nullptr);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  [[nodiscard]] json::Value config() const { return config_.root(); }
  [[nodiscard]] size_t size(const std::string& key) const;
  [[nodiscard]] float number(const std::string& key, float fallback) const;
  // A setting that would change the arithmetic must be absent, or have the value that is implemented.
  void require(const std::string& key, std::string_view implemented) const;
  [[noreturn]] void reject_config(std::string cause) const { config_.reject(std::move(cause)); }

  // Names are given without the prefix that a task head or a compiler adds.
  const store::Tensor& tensor(const std::string& name, const store::Shape& shape);
  Linear::Slice slice(const std::string& layer, size_t outputs, size_t inputs, bool has_bias = true);
  LayerNorm norm(const std::string& layer, size_t width, float epsilon, bool has_bias = true);
  Linear linear(std::initializer_list<Linear::Slice> slices);
  [[nodiscard]] Linear exact_linear(Linear::Slice slice) const;  // In f32, whatever the rest is in.
  void finish_loading();

  [[nodiscard]] Arithmetic arithmetic() const { return arithmetic_; }

  // Sampled from every tensor read so far. It tells models and their fine-tunes apart.
  [[nodiscard]] uint64_t fingerprint() const { return fingerprint_; }

 private:
  void require_finite(const store::Tensor& tensor) const;

  ModelConfig config_;
  store::TensorFile file_;
  const store::TensorFile* adapter_;
  Arithmetic arithmetic_;
  std::optional<WeightCache> cache_;
  std::map<std::string, std::string> names_;
  uint64_t fingerprint_ = 0;
};

}  // namespace reckon::encoder
