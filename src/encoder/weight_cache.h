// Quantised weights on disk, so that a later start maps them instead of making them again.
// The files can be deleted at any time. If they cannot be read or written, a start is just slower.
#pragma once

#include <optional>
#include <string>

#include "encoder/linear.h"

namespace reckon::encoder {

class WeightCache {
 public:
  // `identity` must change whenever the weights might have.
  explicit WeightCache(const std::string& identity);

  // The next linear layer in the order of loading, from the file if it is there. It refers to this cache.
  Linear linear(Arithmetic arithmetic, std::span<const Linear::Slice> slices, const store::TensorFile& source);

  // Writes the file if it was missing. The layers must still exist.
  void save();

 private:
  std::string path_;
  std::optional<store::TensorFile> file_;
  store::TensorFileWriter writer_;
  size_t next_ = 0;
};

}  // namespace reckon::encoder
