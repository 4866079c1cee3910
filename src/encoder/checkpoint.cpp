#include "encoder/checkpoint.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/text_file.h"

namespace reckon::encoder {
namespace {

constexpr size_t kMaxConfigBytes = size_t{16} << 20;
constexpr int64_t kLargestDimension = 1 << 20;
constexpr size_t kFingerprintBytes = 1024;

std::string plain_name(std::string name) {
  for (const std::string_view prefix : {"_orig_mod.", "bert."}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  if (name.ends_with(".gamma")) name.replace(name.size() - 5, 5, "weight");
  if (name.ends_with(".beta")) name.replace(name.size() - 4, 4, "bias");
  return name;
}

}  // namespace

Checkpoint::Checkpoint(hub::Model& model, Arithmetic arithmetic)
    : config_path_(model.file("config.json")),
      config_text_(read_text_file(config_path_, kMaxConfigBytes)),
      file_(model.file("model.safetensors")),
      arithmetic_(arithmetic) {
  auto parsed = json::Document::parse(config_text_);
  if (!parsed) reject_config(parsed.error().what + ": " + parsed.error().cause);
  config_ = std::move(*parsed);
  for (const auto& [name, tensor] : file_.tensors()) names_[plain_name(name)] = name;
}

void Checkpoint::reject_config(std::string cause) const {
  fail(Fault::kBadConfig, "cannot load " + config_path_, std::move(cause),
       "use the config.json of a supported model; docs/encoder.md lists them");
}

size_t Checkpoint::size(const std::string& key) const {
  const int64_t value = config()[key].integer().value_or(0);
  if (value < 1 || value > kLargestDimension)
    reject_config(concat(key, " must be a number from 1 to ", kLargestDimension));
  return static_cast<size_t>(value);
}

const store::Tensor& Checkpoint::tensor(const std::string& name, const store::Shape& shape) {
  const store::Tensor& found = file_.floats(has(name) ? names_.at(name) : name, shape);
  fingerprint_ = hash64(found.bytes.substr(0, kFingerprintBytes), fingerprint_);
  return found;
}

Linear::Slice Checkpoint::slice(const std::string& layer, size_t outputs, size_t inputs) {
  return {&tensor(layer + ".weight", {outputs, inputs}), &tensor(layer + ".bias", {outputs}), 0, outputs};
}

Linear Checkpoint::linear(std::initializer_list<Linear::Slice> slices) const { return {arithmetic_, slices, file_}; }

LayerNorm Checkpoint::norm(const std::string& layer, size_t width, float epsilon) {
  const kernels::Buffer<float> zeros(kernels::padded(width));
  LayerNorm norm{zeros, zeros, epsilon, width};
  tensor(layer + ".weight", {width}).read(0, {norm.gain.data(), width});
  tensor(layer + ".bias", {width}).read(0, {norm.bias.data(), width});
  return norm;
}

}  // namespace reckon::encoder
