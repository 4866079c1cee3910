// Text as hashed n-grams: words, pairs of words, and runs of four letters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reckon::classify {

// Changing anything about the features needs a new format version for the screen.
constexpr size_t kBuckets = size_t{1} << 17;

struct Feature {
  uint32_t bucket;
  float weight;
};

// Each bucket appears once.
std::vector<Feature> extract_features(std::string_view text);

// What the subject is read from: all of a short text, or the start and end of a long one, where its question is.
std::string excerpt(std::string_view text);

}  // namespace reckon::classify
