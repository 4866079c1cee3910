// Predicts what thinking will gain on a text and what it will cost, with linear heads.
#pragma once

#include "classify/subject_model.h"

namespace reckon::classify {

struct Prediction {
  float gain = 0;    // In accuracy, from 0 to 1.
  float tokens = 1;  // More than without thinking.

  [[nodiscard]] float score() const { return 100 * gain / (tokens / 1000); }  // Points per thousand tokens.
};

// A head's inputs.
struct ReasoningFeatures {
  static constexpr size_t kSparse = size_t{1} << 16;
  static constexpr size_t kCounts = 19;

  std::vector<Feature> sparse;  // N-grams, at unit length.
  std::vector<float> dense;     // kCounts counts of numbers, operators and the like, then the subject's probabilities.

  static ReasoningFeatures of(std::string_view text, std::vector<Feature> features, std::span<const float> subjects);
  [[nodiscard]] ReasoningFeatures with_embedding(std::span<const float> embedding) const;  // In place of the n-grams.
};

struct LinearHead {
  std::vector<float> sparse;  // May be empty.
  std::vector<float> dense;
  float bias = 0;

  [[nodiscard]] float apply(const ReasoningFeatures& cues) const;
};

// Whether the text is a problem at all (a margin about 0), what thinking gains if it is, and the log of its tokens.
enum Quantity : uint8_t { kDemand, kGain, kCost, kQuantities };
using Estimates = std::array<float, kQuantities>;

struct ReasoningModel {
  using Heads = std::array<LinearHead, kQuantities>;

  std::vector<std::string> subjects;  // The labels of the subject screen whose probabilities it takes.
  Heads by_screen;
  Heads by_encoder;
  std::string encoder_fingerprint;
  size_t width = 0;  // Of that encoder's embeddings.

  static bool is_in(const std::string& folder);
  static ReasoningModel load(const std::string& folder);  // Both throw a Failure.
  void save(const std::string& folder) const;

  // With an embedding, the two sets of heads count alike, unless the n-grams are of another language.
  [[nodiscard]] Prediction predict(const ReasoningFeatures& cues, std::span<const float> embedding = {},
                                   bool is_foreign = false) const;
};

// The encoder is asked when the screen's score is this near the price.
bool is_near(const Prediction& prediction, double price);

}  // namespace reckon::classify
