#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace reckon {

// XXH3: fast and stable across releases, but not cryptographic.
uint64_t hash64(std::string_view bytes, uint64_t seed = 0);

uint64_t hash64(std::span<const std::string_view> pieces);  // As of the pieces joined.

std::string hex(uint64_t value);  // Always 16 digits.

// The SHA-256 of a file, in hex. Throws a Failure if the file cannot be read.
std::string sha256_of_file(const std::string& path);

// The name that git gives to the file's content, in hex. Model hubs publish it for small files.
std::string git_blob_id_of_file(const std::string& path);

// SplitMix64. Unlike the standard distributions it gives the same numbers with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  static Random from_entropy();

  static constexpr uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15ULL); }
  size_t below(size_t bound) { return next() % bound; }
  float unit() { return static_cast<float>(next() >> 40) * 0x1p-24F; }

  template <class Sequence>
  void shuffle(Sequence& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace reckon
