// The trained parts that name a text's subject: a linear screen over n-grams, and a head on the encoder.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "classify/features.h"

namespace reckon::classify {

// Greetings, small talk and simple requests have a label of their own, which is reported as kOther.
constexpr std::string_view kEveryday = "everyday";
constexpr std::string_view kOther = "other";

using Scores = std::vector<float>;  // One per label, on the scale of log-odds.

struct Screen {
  std::vector<int8_t> table;  // Per bucket: how rare it is, then a weight for each label.
  std::vector<float> scales;
  std::vector<float> bias;

  [[nodiscard]] size_t row_size() const { return 1 + bias.size(); }
  [[nodiscard]] Scores score(std::span<const Feature> features) const;
  [[nodiscard]] Scores score(std::string_view text) const { return score(extract_features(text)); }
};

// One hidden layer with ReLU.
struct Head {
  std::vector<float> hidden;  // [unit][input]
  std::vector<float> hidden_bias;
  std::vector<float> output;  // [label][unit]
  std::vector<float> output_bias;

  [[nodiscard]] std::vector<float> units(std::span<const float> embedding) const;
  [[nodiscard]] Scores score_units(std::span<const float> units) const;
  [[nodiscard]] Scores score(std::span<const float> embedding) const { return score_units(units(embedding)); }
};

struct Subject {
  std::string name;
  float confidence = 0;
  bool is_everyday = false;
  std::vector<float> probabilities;  // In the order of the model's labels.
};

struct SubjectModel {
  std::vector<std::string> labels;
  Screen screen;
  float sure_from = 0;  // The screen's answer stands at this confidence or more.
  Head head;
  float screen_share = 1;  // Of the screen's scores, when they are added to the head's.
  std::string encoder;
  std::string encoder_fingerprint;

  [[nodiscard]] bool is_multilingual() const;

  static SubjectModel load(const std::string& folder);  // Both throw a Failure.
  void save(const std::string& folder) const;

  [[nodiscard]] Subject decide(const Scores& scores) const;
  [[nodiscard]] Scores combine(const Scores& from_screen, Scores from_head) const;
  [[nodiscard]] std::vector<std::string> subjects() const;  // The names that can be reported.
};

std::vector<float> softmax(Scores scores);
std::vector<float> affine(const std::vector<float>& matrix, std::vector<float> bias, std::span<const float> input);

// The folder of a profile's models, which come with the program and are found relative to it. Throws a Failure.
std::string shipped_models_folder(const std::string& profile);

}  // namespace reckon::classify
