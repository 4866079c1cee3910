#include "classify/adapter.h"

#include <filesystem>
#include <numeric>

#include "base/text.h"
#include "classify/subject_model.h"

namespace reckon::classify {
namespace {

constexpr int kAdapterVersion = 2;
// A window's injection score is the mean of its worst few tokens', so a short attempt does not fade in a long text.
constexpr size_t kTopTokens = 4;

float mean_of_worst(std::vector<float> scores) {
  std::ranges::sort(scores, std::greater());
  scores.resize(std::min(scores.size(), kTopTokens));
  return std::accumulate(scores.begin(), scores.end(), 0.0F) / static_cast<float>(scores.size());
}

}  // namespace

bool Adapter::is_in(const std::string& folder) {
  std::error_code ignored;
  return std::filesystem::exists(concat(folder, kAdapterFile), ignored);
}

Adapter::Adapter(const std::string& folder) : file_(concat(folder, kAdapterFile)) {
  file_.require_format("reckon-adapter", kAdapterVersion);
  const std::string names = file_.metadata("pii_labels");
  for (const std::string_view name : split(names, '\n')) labels_.emplace_back(name);
  if (labels_.size() < 2 || labels_.size() > UINT8_MAX) file_.reject("it must have from 2 to 255 PII labels");
  injection_weights_ = file_.floats("injection.weight", {1, 0}).floats();
  injection_bias_ = file_.floats("injection.bias", {1}).floats();
  pii_weights_ = file_.floats("pii.weight", {labels_.size(), width()}).floats();
  pii_bias_ = file_.floats("pii.bias", {labels_.size()}).floats();
  screen_ = {file_.floats("screen.weights", {InjectionScreen::kWeights}).floats(),
             file_.floats("screen.bias", {1}).floats()[0]};
  if (!file_.tensors().contains("planted.weight")) return;
  planted_weights_ = file_.floats("planted.weight", {1, width()}).floats();
  planted_bias_ = file_.floats("planted.bias", {1}).floats();
  pii_screen_ = {file_.floats("pii_screen.weights", {PiiScreen::kWeights}).floats()};
}

void Adapter::read(const encoder::Hidden& hidden, WindowReading& reading) const {
  std::vector<float> attempts;
  std::vector<float> requests;
  for (size_t token = 0; token < hidden.tokens; ++token) {
    const std::span row(hidden.rows + token * hidden.stride, hidden.width);
    const std::vector<float> shares = softmax(affine(pii_weights_, pii_bias_, row));
    const auto best = std::max_element(shares.begin() + 1, shares.end());
    reading.tokens.push_back(
        {static_cast<uint8_t>(best - shares.begin()), static_cast<uint8_t>((1 - shares[0]) * UINT8_MAX)});
    attempts.push_back(affine(injection_weights_, injection_bias_, row)[0]);
    if (!planted_bias_.empty()) requests.push_back(affine(planted_weights_, planted_bias_, row)[0]);
  }
  reading.injection = mean_of_worst(std::move(attempts));
  if (!requests.empty()) reading.planted = mean_of_worst(std::move(requests));
}

}  // namespace reckon::classify
