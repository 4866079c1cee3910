#include "classify/reasoning_model.h"

#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/text.h"
#include "store/safetensors.h"

namespace reckon::classify {
namespace {

constexpr std::string_view kPredictorFile = "/reasoning.safetensors";
constexpr std::string_view kPredictorKind = "reckon-reasoning";
// Changing the cues or how the estimates are combined needs a new one.
constexpr int kPredictorVersion = 1;
constexpr std::string_view kNames[] = {"demand", "gain", "cost"};

constexpr float kDemandSlope = 8;
constexpr float kSmallestGain = 0.02F;

bool is_option(std::string_view line) {
  line = trim(line);
  if (line.starts_with('(')) line.remove_prefix(1);
  return line.size() > 2 && line[0] >= 'A' && line[0] <= 'J' && (line[1] == '.' || line[1] == ')');
}

// Of the question and of its options apart, since numbers to choose from show that something is to be computed.
std::vector<float> counts_of(std::string_view text) {
  enum : uint8_t {
    kBytes,
    kNumbers,
    kOperators,
    kMarkup,
    kCode,
    kLines,
    kSentences,
    kOptions,
    kNumericOptions,
    kCounts
  };
  std::array<float, kCounts> counts{};
  for (const std::string_view line : split(text, '\n')) {
    if (is_option(line)) {
      ++counts[kOptions];
      counts[kNumericOptions] += static_cast<float>(std::ranges::any_of(line.substr(0, 12), is_digit));
      continue;
    }
    counts[kBytes] += static_cast<float>(line.size());
    counts[kLines] += static_cast<float>(!line.empty());
    size_t digits = 0;
    for (size_t i = 0; i <= line.size(); ++i) {
      const char c = i < line.size() ? line[i] : ' ';
      const bool is_year = digits == 4 && (line[i - 4] == '1' || line[i - 4] == '2');
      counts[kNumbers] += static_cast<float>(digits > 0 && !is_digit(c) && !is_year);
      digits = is_digit(c) ? digits + 1 : 0;
      if (is_letter(c) || c == ' ') continue;
      counts[kOperators] += static_cast<float>(std::string_view("+*/=^<>%").find(c) != std::string_view::npos);
      counts[kMarkup] += static_cast<float>(c == '\\' || c == '$');
      counts[kCode] += static_cast<float>(std::string_view("{}[];_`").find(c) != std::string_view::npos);
      counts[kSentences] += static_cast<float>((c == '.' || c == '?') && (i + 1 == line.size() || line[i + 1] == ' '));
    }
  }
  std::vector<float> values{std::log1p(counts[kBytes]) / 4, std::min(counts[kOptions], 2.0F) / 4,
                            counts[kNumericOptions] / std::max(counts[kOptions], 1.0F)};
  for (const size_t kind : {kNumbers, kOperators, kMarkup, kCode, kLines, kSentences})
    values.push_back(std::log1p(std::min(counts[kind], 12.0F)) / 3);
  return values;
}

LinearHead read_head(const store::TensorFile& file, const std::string& name, size_t dense) {
  LinearHead head{{}, file.floats(name + ".dense", {dense}).floats(), file.floats(name + ".bias", {1}).floats()[0]};
  if (file.tensors().contains(name + ".sparse"))
    head.sparse = file.floats(name + ".sparse", {ReasoningFeatures::kSparse}).floats();
  return head;
}

}  // namespace

ReasoningFeatures ReasoningFeatures::of(std::string_view text, std::vector<Feature> features,
                                        std::span<const float> subjects) {
  float squares = 1e-12F;
  for (const Feature& feature : features) squares += feature.weight * feature.weight;
  for (Feature& feature : features)
    feature = {static_cast<uint32_t>(feature.bucket % kSparse), feature.weight / std::sqrt(squares)};
  ReasoningFeatures cues{std::move(features), counts_of(text)};
  cues.dense.insert(cues.dense.end(), subjects.begin(), subjects.end());
  return cues;
}

ReasoningFeatures ReasoningFeatures::with_embedding(std::span<const float> embedding) const {
  ReasoningFeatures cues{{}, dense};
  cues.dense.insert(cues.dense.end(), embedding.begin(), embedding.end());
  return cues;
}

float LinearHead::apply(const ReasoningFeatures& cues) const {
  float sum = std::inner_product(dense.begin(), dense.end(), cues.dense.begin(), bias);
  if (sparse.empty()) return sum;
  for (const Feature& feature : cues.sparse) sum += sparse[feature.bucket] * feature.weight;
  return sum;
}

Prediction ReasoningModel::predict(const ReasoningFeatures& cues, std::span<const float> embedding,
                                   bool is_foreign) const {
  Estimates estimates{};
  const ReasoningFeatures embedded = embedding.empty() ? ReasoningFeatures() : cues.with_embedding(embedding);
  for (size_t i = 0; i < kQuantities; ++i) {
    estimates[i] = by_screen[i].apply(cues);
    if (!embedding.empty())
      estimates[i] = std::lerp(estimates[i], by_encoder[i].apply(embedded), is_foreign ? 1.0F : 0.5F);
  }
  // A soft floor keeps the order among texts of little gain.
  const float gain = kSmallestGain * std::log1p(std::exp(std::min(estimates[kGain], 1.0F) / kSmallestGain));
  return {gain / (1 + std::exp(-kDemandSlope * estimates[kDemand])),
          std::clamp(std::exp(estimates[kCost]), 50.0F, 50'000.0F)};
}

bool is_near(const Prediction& prediction, double price) {
  constexpr double kMargin = 1.6;
  return prediction.score() > price / kMargin && prediction.score() < price * kMargin;
}

bool ReasoningModel::is_in(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(concat(folder, kPredictorFile), ignored);
}

ReasoningModel ReasoningModel::load(const std::string& folder) {
  const store::TensorFile file(concat(folder, kPredictorFile));
  file.require_format(kPredictorKind, kPredictorVersion);
  ReasoningModel model{.encoder_fingerprint = file.metadata("encoder_fingerprint"),
                       .width = parse_number<uint16_t>(file.metadata("width")).value_or(0)};
  const std::string names = file.metadata("subjects");
  for (const std::string_view name : split(names, '\n')) model.subjects.emplace_back(name);
  const size_t dense = counts_of("").size() + model.subjects.size();
  for (size_t i = 0; i < kQuantities; ++i) {
    model.by_screen[i] = read_head(file, concat("screen.", kNames[i]), dense);
    model.by_encoder[i] = read_head(file, concat("encoder.", kNames[i]), dense + model.width);
  }
  return model;
}

void ReasoningModel::save(const std::string& folder) const {
  store::TensorFileWriter file(kPredictorKind, kPredictorVersion);
  file.set_metadata("subjects", join(subjects, "\n"));
  file.set_metadata("encoder_fingerprint", encoder_fingerprint);
  file.set_metadata("width", concat(width));
  const auto add = [&](const std::string& name, const LinearHead& head) {
    if (!head.sparse.empty()) file.add(name + ".sparse", {head.sparse.size()}, head.sparse);
    file.add(name + ".dense", {head.dense.size()}, head.dense);
    file.add(name + ".bias", {1}, std::span(&head.bias, 1));
  };
  for (size_t i = 0; i < kQuantities; ++i) {
    add(concat("screen.", kNames[i]), by_screen[i]);
    add(concat("encoder.", kNames[i]), by_encoder[i]);
  }
  file.save(concat(folder, kPredictorFile));
}

}  // namespace reckon::classify
