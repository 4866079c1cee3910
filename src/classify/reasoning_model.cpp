#include "classify/reasoning_model.h"

#include <bitset>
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
constexpr int kPredictorVersion = 2;
constexpr size_t kCountsOfVersion1 = 9;
constexpr std::string_view kNames[] = {"demand", "gain", "cost"};

constexpr float kDemandSlope = 8;
constexpr float kSmallestGain = 0.02F;

bool is_option(std::string_view line) {
  line = trim(line);
  if (line.starts_with('(')) line.remove_prefix(1);
  return line.size() > 2 && line[0] >= 'A' && line[0] <= 'J' && (line[1] == '.' || line[1] == ')');
}

enum Count : uint8_t {
  kBytes,
  kLines,
  kSentences,
  kNumbers,
  kOperators,
  kMarkup,
  kCode,
  kCommas,
  kSymbols,
  kWords,
  kLetters,
  kRepeatedWords,
  kConditions,
  kComparisons,
  kCalculations,
  kNegations,
  kOptions,
  kNumericOptions,
  kOptionBytes,
  kOptionNumbers,
  kKindsOfCount
};
using Counts = std::array<uint32_t, kKindsOfCount>;

constexpr std::pair<Count, std::string_view> kWordLists[] = {
    {kConditions, "if then suppose assume assuming given when unless must each every exactly"},
    {kComparisons, "before after than between first second last next more less fewer same left right older younger"},
    {kCalculations,
     "many much calculate compute find determine solve total sum difference average probability count evaluate "
     "estimate"},
    {kNegations, "no not never cannot neither except false incorrect least"}};

constexpr uint64_t with_letter(uint64_t hash, char letter) {
  return (hash + static_cast<uint64_t>(lower(letter))) * 0x9E3779B97F4A7C15ULL;
}

// The listed words by their hashes, with open addressing.
class ListedWords {
 public:
  constexpr ListedWords() {
    for (const auto& [count, words] : kWordLists) {
      uint64_t hash = 0;
      for (size_t i = 0; i <= words.size(); ++i) {
        if (i < words.size() && words[i] != ' ') {
          hash = with_letter(hash, words[i]);
          continue;
        }
        slots_[slot_of(hash)] = {hash, count};
        hash = 0;
      }
    }
  }

  void count(uint64_t hash, Counts& counts) const {
    if (const Slot& slot = slots_[slot_of(hash)]; slot.hash != 0) ++counts[slot.count];
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    Count count = kWords;
  };

  [[nodiscard]] constexpr size_t slot_of(uint64_t hash) const {
    size_t at = hash >> 55;
    while (slots_[at].hash != 0 && slots_[at].hash != hash) at = (at + 1) % slots_.size();
    return at;
  }

  std::array<Slot, 512> slots_{};
};
constexpr ListedWords kListedWords;

// Runs of digits, except years.
uint32_t numbers_in(std::string_view line) {
  uint32_t numbers = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const size_t start = i;
    while (i < line.size() && is_digit(line[i])) ++i;
    if (i > start && !(i - start == 4 && (line[start] == '1' || line[start] == '2'))) ++numbers;
  }
  return numbers;
}

void count_symbol(char symbol, bool ends_word, Counts& counts) {
  ++counts[kSymbols];
  switch (symbol) {
    case '+':
    case '*':
    case '/':
    case '=':
    case '^':
    case '<':
    case '>':
    case '%': ++counts[kOperators]; break;
    case '\\':
    case '$': ++counts[kMarkup]; break;
    case '{':
    case '}':
    case '[':
    case ']':
    case ';':
    case '_':
    case '`': ++counts[kCode]; break;
    case '.':
    case '?': counts[kSentences] += ends_word ? 1 : 0; break;
    case ',': ++counts[kCommas]; break;
    default: break;
  }
}

using SeenWords = std::bitset<4096>;  // By the top 12 bits of a word's hash.

void count_question(std::string_view line, SeenWords& seen, Counts& counts) {
  counts[kBytes] += static_cast<uint32_t>(line.size());
  counts[kLines] += line.empty() ? 0 : 1;
  counts[kNumbers] += numbers_in(line);
  for (size_t i = 0; i < line.size();) {
    if (!is_letter(line[i])) {
      const char c = line[i++];
      if (c > ' ' && c <= '~') count_symbol(c, i == line.size() || line[i] == ' ', counts);
      continue;
    }
    const size_t start = i;
    uint64_t hash = 0;
    while (i < line.size() && is_letter(line[i])) hash = with_letter(hash, line[i++]);
    ++counts[kWords];
    counts[kLetters] += static_cast<uint32_t>(i - start);
    counts[kRepeatedWords] += seen[hash >> 52] ? 1 : 0;
    seen[hash >> 52] = true;
    kListedWords.count(hash, counts);
  }
}

// Of the question and of its options apart, since numbers to choose from show that something is to be computed.
Counts count(std::string_view text) {
  Counts counts{};
  SeenWords seen;
  for (const std::string_view line : split(text, '\n')) {
    if (!is_option(line)) {
      count_question(line, seen, counts);
      continue;
    }
    ++counts[kOptions];
    counts[kNumericOptions] += std::ranges::any_of(line.substr(0, 12), is_digit) ? 1 : 0;
    counts[kOptionBytes] += static_cast<uint32_t>(line.size());
    counts[kOptionNumbers] += numbers_in(line);
  }
  return counts;
}

// Each is scaled to a range of about 1, so that one penalty suits them all.
std::array<float, ReasoningFeatures::kCounts> scaled(const Counts& counts) {
  const auto of = [&](Count kind) { return static_cast<float>(counts[kind]); };
  const auto mean = [&](Count sum, Count items) { return of(sum) / std::max(of(items), 1.0F); };
  const auto damped = [](float value, float most) { return std::log1p(std::min(value, most)) / 3; };
  // As if there were four more words of the usual length, so that a short text or another script gets the usual.
  const float word_length = (of(kLetters) + 18) / (of(kWords) + 4);
  return {std::log1p(of(kBytes)) / 4, std::min(of(kOptions), 2.0F) / 4, mean(kNumericOptions, kOptions),
          damped(of(kNumbers), 12), damped(of(kOperators), 12), damped(of(kMarkup), 12), damped(of(kCode), 12),
          damped(of(kLines), 12), damped(of(kSentences), 12),
          // Format version 1 ends here.
          damped(of(kNumbers) + of(kOptionNumbers), 40), damped(of(kCommas), 12), damped(of(kConditions), 6),
          damped(of(kComparisons), 6), damped(of(kCalculations), 4), damped(of(kNegations), 4),
          0.6F * damped(mean(kOptionBytes, kOptions), 200), mean(kSymbols, kBytes), mean(kRepeatedWords, kWords),
          std::clamp(word_length, 3.0F, 7.0F) / 4};
}

// The counts that an older file lacks get a weight of zero, so that it predicts what it always did.
LinearHead read_head(const store::TensorFile& file, const std::string& name, size_t after_counts) {
  const size_t counts = file.metadata("version") == "1" ? kCountsOfVersion1 : ReasoningFeatures::kCounts;
  LinearHead head{
      {}, file.floats(name + ".dense", {counts + after_counts}).floats(), file.floats(name + ".bias", {1}).floats()[0]};
  head.dense.insert(head.dense.begin() + static_cast<ptrdiff_t>(counts), ReasoningFeatures::kCounts - counts, 0.0F);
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
  const auto counts = scaled(count(text));
  ReasoningFeatures cues{std::move(features), {}};
  cues.dense.reserve(counts.size() + subjects.size());
  cues.dense.assign(counts.begin(), counts.end());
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
  for (size_t i = 0; i < kQuantities; ++i) {
    model.by_screen[i] = read_head(file, concat("screen.", kNames[i]), model.subjects.size());
    model.by_encoder[i] = read_head(file, concat("encoder.", kNames[i]), model.subjects.size() + model.width);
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
