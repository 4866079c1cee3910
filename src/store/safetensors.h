// The safetensors format: encoder weights, and the models that Reckon trains.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace reckon::store {

using Shape = std::vector<size_t>;

struct Tensor {
  std::string name;
  std::string type;  // As the file spells it: F32, F16, BF16, I8...
  Shape shape;
  std::string_view bytes;

  // Converts out.size() values, from the one at `first`, to f32.
  void read(size_t first, std::span<float> out) const;
  [[nodiscard]] std::vector<float> floats() const;
};

// Every function throws a Failure that names the file and the tensor.
class TensorFile {
 public:
  explicit TensorFile(const std::string& path);

  [[nodiscard]] const std::map<std::string, Tensor>& tensors() const { return tensors_; }

  // A 0 in `shape` accepts any size above zero. The type must be I8 for `bytes`, and a float type for `floats`.
  [[nodiscard]] const Tensor& floats(const std::string& name, const Shape& shape) const;
  [[nodiscard]] const Tensor& bytes(const std::string& name, const Shape& shape) const;

  [[nodiscard]] std::string metadata(const std::string& key) const;  // "" when absent.

  // Checks the marks that TensorFileWriter leaves: what the file is, its format version and its checksum.
  void require_format(std::string_view kind, int newest_version) const;

  [[noreturn]] void reject(std::string cause) const;
  [[nodiscard]] std::string identity() const { return file_.identity(); }
  void release_pages() const { file_.release_pages(); }

 private:
  [[nodiscard]] const Tensor& shaped(const std::string& name, const Shape& shape) const;

  std::string path_;
  MappedFile file_;
  std::string_view data_;
  std::map<std::string, Tensor> tensors_;
  std::map<std::string, std::string> metadata_;
};

// Refers to the values that it is given until it has saved them.
class TensorFileWriter {
 public:
  TensorFileWriter(std::string_view kind, int version);

  void set_metadata(const std::string& key, std::string value) { metadata_[key] = std::move(value); }
  void add(std::string name, Shape shape, std::span<const float> values);
  void add(std::string name, Shape shape, std::string_view bytes);
  void save(const std::string& path);

 private:
  std::map<std::string, std::string> metadata_;
  std::vector<Tensor> tensors_;
};

}  // namespace reckon::store
