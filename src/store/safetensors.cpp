#include "store/safetensors.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::store {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr size_t kLengthBytes = 8;

size_t element_bytes(std::string_view type) {
  if (type.ends_with("64")) return 8;
  if (type.ends_with("32")) return 4;
  return type.ends_with("16") ? 2 : 1;
}

float from_half(uint16_t half) {
  const uint32_t magnitude = half & 0x7FFFU;
  const float value = magnitude >= 0x7C00 ? NAN : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return half != magnitude ? -value : value;
}

std::string shape_text(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const size_t size : shape) sizes.push_back(size == 0 ? "n" : concat(size));
  return "[" + join(sizes, ", ") + "]";
}

}  // namespace

void Tensor::read(size_t first, std::span<float> out) const {
  if (type == "F32") {
    std::memcpy(out.data(), bytes.data() + first * 4, out.size_bytes());
    return;
  }
  const bool is_half = type == "F16";
  for (size_t i = 0; i < out.size(); ++i) {
    uint16_t stored = 0;
    std::memcpy(&stored, bytes.data() + (first + i) * 2, 2);
    out[i] = is_half ? from_half(stored) : std::bit_cast<float>(uint32_t{stored} << 16);
  }
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values(bytes.size() / element_bytes(type));
  read(0, values);
  return values;
}

TensorFile::TensorFile(const std::string& path) : path_(path), file_(path) {
  const std::string_view all = file_.bytes();
  if (all.starts_with("version https://git-lfs")) reject("it is a Git LFS pointer; run `git lfs pull`");
  uint64_t header_bytes = 0;
  if (all.size() >= kLengthBytes) std::memcpy(&header_bytes, all.data(), kLengthBytes);
  if (all.size() < kLengthBytes || header_bytes > all.size() - kLengthBytes) {
    reject("it is cut off within its header, or is not a safetensors file");
  }
  const auto header = json::Document::parse(all.substr(kLengthBytes, header_bytes));
  if (!header || !header->root().is_object()) reject("its header is not a JSON object");
  data_ = all.substr(kLengthBytes + header_bytes);

  for (const auto [key, entry] : header->root().members()) {
    if (key.equals("__metadata__")) {
      for (const auto [name, value] : entry.members()) metadata_[name.string()] = value.string();
      continue;
    }
    Tensor tensor{key.string(), entry["dtype"].string(), {}, {}};
    size_t needed = element_bytes(tensor.type);
    for (const json::Value size : entry["shape"].items()) {
      const int64_t count = size.integer().value_or(-1);
      if (count < 0 || __builtin_mul_overflow(needed, count, &needed)) {
        reject(concat("tensor ", quote(tensor.name), " has an impossible shape"));
      }
      tensor.shape.push_back(static_cast<size_t>(count));
    }
    const auto begin = static_cast<size_t>(entry["data_offsets"].at(0).integer().value_or(-1));
    const auto end = static_cast<size_t>(entry["data_offsets"].at(1).integer().value_or(-1));
    if (begin > end || end > data_.size()) reject(concat("it ends before tensor ", quote(tensor.name), " does"));
    if (end - begin != needed) {
      reject(concat("tensor ", quote(tensor.name), " has ", end - begin, " bytes, but its shape needs ", needed));
    }
    tensor.bytes = data_.substr(begin, needed);
    tensors_[key.string()] = std::move(tensor);
  }
}

void TensorFile::reject(std::string cause) const {
  fail(Fault::kBadConfig, "cannot load " + path_, std::move(cause),
       "copy the model again, taking all of its files from the same version");
}

const Tensor& TensorFile::shaped(const std::string& name, const Shape& shape) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) reject(concat("tensor ", quote(name), " is missing"));
  const Tensor& tensor = found->second;
  const auto fits = [](size_t wanted, size_t size) { return size > 0 && (wanted == 0 || wanted == size); };
  if (!std::ranges::equal(shape, tensor.shape, fits)) {
    reject(concat("tensor ", quote(name), " has shape ", shape_text(tensor.shape), ", not ", shape_text(shape)));
  }
  return tensor;
}

const Tensor& TensorFile::floats(const std::string& name, const Shape& shape) const {
  const Tensor& tensor = shaped(name, shape);
  if (tensor.type != "F32" && tensor.type != "F16" && tensor.type != "BF16") {
    reject(concat("tensor ", quote(name), " has type ", quote(tensor.type), ", not F32, F16 or BF16"));
  }
  return tensor;
}

const Tensor& TensorFile::bytes(const std::string& name, const Shape& shape) const {
  const Tensor& tensor = shaped(name, shape);
  if (tensor.type != "I8") reject(concat("tensor ", quote(name), " has type ", quote(tensor.type), ", not I8"));
  return tensor;
}

std::string TensorFile::metadata(const std::string& key) const {
  const auto found = metadata_.find(key);
  return found != metadata_.end() ? found->second : "";
}

void TensorFile::require_format(std::string_view kind, int newest_version) const {
  const auto version = parse_number<int>(metadata("version"));
  if (metadata("kind") != kind || !version) reject(concat("it is not a ", kind, " file"));
  if (*version > newest_version) {
    fail(Fault::kBadConfig, "cannot load " + path_,
         concat("it has format version ", *version, ", and this Reckon reads up to ", newest_version),
         "upgrade Reckon, or make the file again with this version");
  }
  if (metadata("checksum") != hex(hash64(data_))) reject("its content does not match its checksum");
}

TensorFileWriter::TensorFileWriter(std::string_view kind, int version)
    : metadata_{{"kind", std::string(kind)}, {"version", concat(version)}} {}

void TensorFileWriter::add(std::string name, Shape shape, std::span<const float> values) {
  tensors_.push_back(
      {std::move(name), "F32", std::move(shape), {reinterpret_cast<const char*>(values.data()), values.size_bytes()}});
}

void TensorFileWriter::add(std::string name, Shape shape, std::string_view bytes) {
  tensors_.push_back({std::move(name), "I8", std::move(shape), bytes});
}

void TensorFileWriter::save(const std::string& path) {
  std::vector<std::string_view> pieces;
  pieces.reserve(tensors_.size() + 2);
  for (const Tensor& tensor : tensors_) pieces.push_back(tensor.bytes);
  metadata_["checksum"] = hex(hash64(pieces));
  json::Writer writer;
  writer.begin_object().key("__metadata__").begin_object();
  for (const auto& [key, value] : metadata_) writer.field(key, value);
  writer.end_object();
  size_t begin = 0;
  for (const Tensor& tensor : tensors_) {
    const size_t end = begin + tensor.bytes.size();
    writer.key(tensor.name).begin_object().field("dtype", tensor.type).array("shape", tensor.shape);
    writer.array("data_offsets", Shape{std::exchange(begin, end), end}).end_object();
  }
  std::string header = writer.end_object().take();
  header.append(63 - (kLengthBytes + header.size() + 63) % 64, ' ');  // The data starts on a cache line.
  const uint64_t length = header.size();
  pieces.insert(pieces.begin(), {{reinterpret_cast<const char*>(&length), kLengthBytes}, header});
  replace_file(path, pieces);
}

}  // namespace reckon::store
