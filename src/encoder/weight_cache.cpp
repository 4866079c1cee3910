#include "encoder/weight_cache.h"

#include <filesystem>

#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "hub/local_cache.h"

namespace reckon::encoder {
namespace {

constexpr std::string_view kKind = "reckon-int8-weights";
// Raise it with any change to the layout, the rounding or the order of loading. It is part of the file's name.
constexpr int kFormatVersion = 1;
constexpr size_t kMostFiles = 8;

}  // namespace

WeightCache::WeightCache(const std::string& identity)
    : path_(concat(hub::local_cache_folder(), "/weights/reckon-v", kFormatVersion, "-", hex(hash64(identity)),
                   ".safetensors")),
      writer_(kKind, kFormatVersion) {
  std::error_code missing;
  if (!std::filesystem::exists(path_, missing)) return;
  try {
    file_.emplace(path_).require_format(kKind, kFormatVersion);
    hub::mark_used(path_, kMostFiles);
  } catch (const Failure& failure) {
    file_.reset();
    log::warn(concat(failure.error().what, ": ", failure.error().cause, "; quantising the weights again"));
  }
}

Linear WeightCache::linear(Arithmetic arithmetic, std::span<const Linear::Slice> slices,
                           const store::TensorFile& source) {
  const std::string name = concat(next_++);
  if (file_)
    return {arithmetic, slices, file_->bytes(name, {Linear::packed_bytes(arithmetic.precision, slices)}).bytes};
  Linear made(arithmetic, slices, source);
  writer_.add(name, {made.packed().size()}, made.packed());
  return made;
}

void WeightCache::save() {
  if (file_) return;
  try {
    writer_.save(path_);
    hub::mark_used(path_, kMostFiles);
  } catch (const Failure& failure) {
    log::info(concat("quantised weights are not cached: ", failure.error().cause, " for ", path_,
                     "; RECKON_CACHE names another folder"));
  }
}

}  // namespace reckon::encoder
