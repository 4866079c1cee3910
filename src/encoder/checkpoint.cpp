#include "encoder/checkpoint.h"

#include <cmath>

#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "base/text_file.h"

namespace reckon::encoder {
namespace {

constexpr size_t kMaxConfigBytes = 16 * kMiB;
constexpr int64_t kLargestDimension = 1 << 20;
constexpr size_t kFingerprintBytes = 1024;

std::string plain_name(std::string name) {
  for (const std::string_view prefix : {"_orig_mod.", "bert.", "distilbert.", "roberta.", "model."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name.ends_with(".gamma")) name.replace(name.size() - 5, 5, "weight");
  if (name.ends_with(".beta")) name.replace(name.size() - 4, 4, "bias");
  return name;
}

}  // namespace

ModelConfig::ModelConfig(hub::Model& model)
    : path_(model.file("config.json")), text_(read_utf8_file(path_, kMaxConfigBytes)) {
  auto parsed = json::Document::parse(text_);
  if (!parsed) reject(parsed.error().what + ": " + parsed.error().cause);
  document_ = std::move(*parsed);
}

void ModelConfig::reject(std::string cause) const {
  fail(Fault::kBadConfig, "cannot load " + path_, std::move(cause),
       "use a supported model; docs/encoder.md lists them");
}

Checkpoint::Checkpoint(hub::Model& model, Arithmetic arithmetic, const store::TensorFile* adapter)
    : config_(model), file_(model.file("model.safetensors")), adapter_(adapter), arithmetic_(arithmetic) {
  for (const auto& [name, tensor] : file_.tensors()) names_[plain_name(name)] = name;
  const std::string identity = arithmetic.precision == Precision::kInt8 ? file_.identity() : "";
  const std::string adaptation = adapter != nullptr ? adapter->metadata("checksum") : "";
  if (adapter != nullptr) fingerprint_ = hash64(adaptation);
  if (!identity.empty()) cache_.emplace(identity + config_.text() + adaptation);
}

size_t Checkpoint::size(const std::string& key) const {
  const int64_t value = config()[key].integer().value_or(0);
  if (value < 1 || value > kLargestDimension)
    reject_config(concat(key, " must be a number from 1 to ", kLargestDimension));
  return static_cast<size_t>(value);
}

float Checkpoint::number(const std::string& key, float fallback) const {
  const auto value = static_cast<float>(config()[key].is_set() ? config()[key].number().value_or(0) : fallback);
  if (!std::isfinite(value) || value <= 0) reject_config(key + " must be a number above 0");
  return value;
}

void Checkpoint::require(const std::string& key, std::string_view implemented) const {
  const json::Value value = config()[key];
  if (value.is_set() && !value.equals(implemented) && value.raw() != implemented) {
    reject_config(concat(key, " is ", quote(value.is_string() ? value.string() : value.raw()), ", and only ",
                         implemented, " is supported"));
  }
}

const store::Tensor& Checkpoint::tensor(const std::string& name, const store::Shape& shape) {
  const store::Tensor& found = file_.floats(names_.contains(name) ? names_.at(name) : name, shape);
  fingerprint_ = hash64(found.bytes.substr(0, kFingerprintBytes), fingerprint_);
  if (shape.size() == 1) require_finite(found);  // Matrices are checked as they are packed.
  return found;
}

void Checkpoint::require_finite(const store::Tensor& tensor) const {
  if (std::ranges::all_of(tensor.floats(), [](float value) { return std::isfinite(value); })) return;
  file_.reject(concat("tensor ", quote(tensor.name), " holds values that are not finite"));
}

Linear::Slice Checkpoint::slice(const std::string& layer, size_t outputs, size_t inputs, bool has_bias) {
  Linear::Slice whole{&tensor(layer + ".weight", {outputs, inputs}),
                      has_bias ? &tensor(layer + ".bias", {outputs}) : nullptr, 0, outputs};
  if (adapter_ != nullptr && adapter_->tensors().contains(layer + ".down")) {
    whole.down = &adapter_->floats(layer + ".down", {0, inputs});
    whole.up = &adapter_->floats(layer + ".up", {outputs, whole.down->shape[0]});
  }
  return whole;
}

Linear Checkpoint::linear(std::initializer_list<Linear::Slice> slices) {
  return cache_ ? cache_->linear(arithmetic_, slices, file_) : Linear(arithmetic_, slices, file_);
}

Linear Checkpoint::exact_linear(Linear::Slice slice) const {
  return {{arithmetic_.kernels, Precision::kF32}, {&slice, 1}, file_};
}

LayerNorm Checkpoint::norm(const std::string& layer, size_t width, float epsilon, bool has_bias) {
  const kernels::Buffer<float> zeros(kernels::padded(width));
  LayerNorm norm{zeros, zeros, epsilon, width};
  tensor(layer + ".weight", {width}).read(0, {norm.gain.data(), width});
  if (has_bias) tensor(layer + ".bias", {width}).read(0, {norm.bias.data(), width});
  return norm;
}

void Checkpoint::finish_loading() {
  adapter_ = nullptr;
  if (cache_) cache_->save();
  file_.release_pages();
}

}  // namespace reckon::encoder
