#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/parallel.h"
#include "learn/fit.h"

namespace reckon::learn {
namespace {

using classify::Feature;
using classify::kBuckets;
using Features = std::vector<Feature>;

constexpr float kMarginCost = 1;
constexpr int kSweeps = 15;
constexpr uint32_t kBiasBucket = kBuckets;

// Inverse document frequency, in the steps of an eighth that the table stores.
std::vector<int8_t> rarities(const std::vector<Features>& texts) {
  std::vector<float> counts(kBuckets);
  for (const Features& features : texts) {
    for (const Feature& feature : features) ++counts[feature.bucket];
  }
  std::vector<int8_t> rarity(kBuckets);
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const float idf = 1 + std::log(static_cast<float>(texts.size() + 1) / (counts[bucket] + 1));
    rarity[bucket] = static_cast<int8_t>(std::min(127.0F, std::round(8 * idf)));
  }
  return rarity;
}

void normalize(Features& features, const std::vector<int8_t>& rarity) {
  float squares = 1e-12F;
  for (Feature& feature : features) {
    feature.weight *= static_cast<float>(rarity[feature.bucket]);
    squares += feature.weight * feature.weight;
  }
  for (Feature& feature : features) feature.weight /= std::sqrt(squares);
  features.push_back({kBiasBucket, 1});
}

// Squared hinge loss, by coordinate descent on the dual (Hsieh and others, 2008).
std::vector<float> fit_one_against_rest(std::span<const TrainingRow> rows, const std::vector<Features>& texts,
                                        size_t label) {
  constexpr float kSquaredLength = 2;  // Of every row: one for its n-grams and one for the bias.
  std::vector<float> weights(kBuckets + 1);
  std::vector<float> duals(rows.size());
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  Random random(label);
  for (int epoch = 0; epoch < kSweeps; ++epoch) {
    random.shuffle(order);
    for (const size_t i : order) {
      const float sign = rows[i].label == label ? 1 : -1;
      const float slack = 1 / (2 * kMarginCost * rows[i].weight);
      float margin = 0;
      for (const Feature& feature : texts[i]) margin += weights[feature.bucket] * feature.weight;
      const float change = std::max(-duals[i], (1 - sign * margin - slack * duals[i]) / (kSquaredLength + slack));
      if (change == 0) continue;
      duals[i] += change;
      for (const Feature& feature : texts[i]) weights[feature.bucket] += change * sign * feature.weight;
    }
  }
  return weights;
}

}  // namespace

classify::Screen fit_screen(std::span<const TrainingRow> rows, size_t labels, size_t threads) {
  std::vector<Features> texts;
  for (const TrainingRow& row : rows) texts.push_back(classify::extract_features(row.text));
  const std::vector<int8_t> rarity = rarities(texts);
  for (Features& features : texts) normalize(features, rarity);

  classify::Screen screen{std::vector<int8_t>(kBuckets * (1 + labels)), std::vector<float>(labels),
                          std::vector<float>(labels)};
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) screen.table[bucket * screen.row_size()] = rarity[bucket];
  parallel_for(labels, threads, [&](size_t label, size_t /*worker*/) {
    const std::vector<float> weights = fit_one_against_rest(rows, texts, label);
    float peak = 1e-12F;
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) peak = std::max(peak, std::abs(weights[bucket]));
    screen.scales[label] = peak / 127;
    screen.bias[label] = weights[kBiasBucket];
    for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
      screen.table[bucket * screen.row_size() + 1 + label] =
          static_cast<int8_t>(std::round(weights[bucket] / peak * 127));
    }
  });
  return screen;
}

}  // namespace reckon::learn
