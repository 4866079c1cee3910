#include "classify/subject_model.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "store/safetensors.h"

namespace reckon::classify {
namespace {

constexpr std::string_view kFileName = "/subject.safetensors";
constexpr std::string_view kKind = "reckon-subject";
constexpr int kFormatVersion = 1;

// Eight running sums, which the compiler can keep in vectors without reordering any addition.
float dot(const float* a, std::span<const float> b) {
  float sums[8] = {};
  size_t i = 0;
  for (; i + 8 <= b.size(); i += 8) {
    for (size_t lane = 0; lane < 8; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < b.size(); ++i) sums[0] += a[i] * b[i];
  return std::accumulate(sums, sums + 8, 0.0F);
}

}  // namespace

std::vector<float> affine(const std::vector<float>& matrix, std::vector<float> bias, std::span<const float> input) {
  for (size_t row = 0; row < bias.size(); ++row) bias[row] += dot(&matrix[row * input.size()], input);
  return bias;
}

Scores Screen::score(std::span<const Feature> features) const {
  for (const Feature& feature : features) __builtin_prefetch(&table[feature.bucket * row_size()]);
  std::vector<float> sums(row_size());
  float squares = 1e-12F;
  for (const Feature& feature : features) {
    const int8_t* row = &table[feature.bucket * row_size()];
    const float value = feature.weight * static_cast<float>(row[0]);
    squares += value * value;
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += value * static_cast<float>(row[i]);
  }
  Scores scores = bias;
  for (size_t label = 0; label < scores.size(); ++label)
    scores[label] += sums[1 + label] * scales[label] / std::sqrt(squares);
  return scores;
}

std::vector<float> Head::units(std::span<const float> embedding) const {
  std::vector<float> values = affine(hidden, hidden_bias, embedding);
  for (float& value : values) value = std::max(value, 0.0F);
  return values;
}

Scores Head::score_units(std::span<const float> units) const { return affine(output, output_bias, units); }

std::vector<float> softmax(Scores scores) {
  const float peak = std::ranges::max(scores);
  float sum = 0;
  for (float& score : scores) sum += score = std::exp(score - peak);
  for (float& score : scores) score /= sum;
  return scores;
}

Subject SubjectModel::decide(const Scores& scores) const {
  Subject subject{.name = std::string(kOther), .probabilities = softmax(scores)};
  float everyday = 0;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == kEveryday) everyday = subject.probabilities[i];
    if (labels[i] == kEveryday || labels[i] == kOther) subject.confidence += subject.probabilities[i];
  }
  subject.is_everyday = 2 * everyday > subject.confidence;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (subject.probabilities[i] <= subject.confidence) continue;
    subject.name = labels[i];
    subject.confidence = subject.probabilities[i];
    subject.is_everyday = false;
  }
  subject.confidence = std::min(subject.confidence, 1.0F);
  return subject;
}

Scores SubjectModel::combine(const Scores& from_screen, Scores from_head) const {
  for (size_t i = 0; i < from_head.size(); ++i) from_head[i] += screen_share * from_screen[i];
  return from_head;
}

std::vector<std::string> SubjectModel::subjects() const {
  std::vector<std::string> names = labels;
  std::erase_if(names, [](const std::string& name) { return name == kEveryday || name == kOther; });
  names.emplace_back(kOther);
  return names;
}

SubjectModel SubjectModel::load(const std::string& folder) {
  const store::TensorFile file(concat(folder, kFileName));
  file.require_format(kKind, kFormatVersion);
  SubjectModel model;
  const std::string names = file.metadata("labels");
  for (const std::string_view name : split(names, '\n')) model.labels.emplace_back(name);
  const size_t labels = model.labels.size();
  const std::string_view table = file.bytes("screen.table", {kBuckets, 1 + labels}).bytes;
  model.screen = {{table.begin(), table.end()},
                  file.floats("screen.scales", {labels}).floats(),
                  file.floats("screen.bias", {labels}).floats()};
  const size_t units = file.floats("head.hidden_bias", {0}).shape[0];
  model.head = {file.floats("head.hidden", {units, 0}).floats(), file.floats("head.hidden_bias", {units}).floats(),
                file.floats("head.output", {labels, units}).floats(),
                file.floats("head.output_bias", {labels}).floats()};
  model.sure_from = file.floats("sure_from", {1}).floats()[0];
  model.screen_share = file.floats("screen_share", {1}).floats()[0];
  model.encoder = file.metadata("encoder");
  model.encoder_fingerprint = file.metadata("encoder_fingerprint");
  return model;
}

void SubjectModel::save(const std::string& folder) const {
  store::TensorFileWriter file(kKind, kFormatVersion);
  file.set_metadata("labels", join(labels, "\n"));
  file.set_metadata("encoder", encoder);
  file.set_metadata("encoder_fingerprint", encoder_fingerprint);
  const size_t units = head.hidden_bias.size();
  file.add("screen.table", {kBuckets, screen.row_size()},
           std::string_view(reinterpret_cast<const char*>(screen.table.data()), screen.table.size()));
  file.add("screen.scales", {labels.size()}, screen.scales);
  file.add("screen.bias", {labels.size()}, screen.bias);
  file.add("head.hidden", {units, head.hidden.size() / units}, head.hidden);
  file.add("head.hidden_bias", {units}, head.hidden_bias);
  file.add("head.output", {labels.size(), units}, head.output);
  file.add("head.output_bias", {labels.size()}, head.output_bias);
  file.add("sure_from", {1}, std::span(&sure_from, 1));
  file.add("screen_share", {1}, std::span(&screen_share, 1));
  file.save(concat(folder, kFileName));
}

bool SubjectModel::is_multilingual() const { return lower(encoder).find("multilingual") != std::string::npos; }

std::string shipped_models_folder(const std::string& profile) {
  std::string folder = shipped_path("models/" + profile);
  if (std::error_code ignored; std::filesystem::is_directory(folder, ignored)) return folder;
  fail(Fault::kBadConfig, "cannot find Reckon's trained models for the profile " + quote(profile),
       "they are not in " + folder,
       "run the program from its checkout or installation, or set classifier.models to their folder");
}

}  // namespace reckon::classify
