#include "learn/train_reasoning.h"

#include <cmath>
#include <deque>
#include <set>
#include <unordered_map>

#include "base/hash.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "classify/language.h"
#include "learn/embed.h"
#include "learn/ridge.h"
#include "learn/tradeoff.h"
#include "reasoning/choice.h"

namespace reckon::learn {
namespace {

using classify::kCost;
using classify::kDemand;
using classify::kGain;
using classify::kQuantities;
using classify::ReasoningFeatures;
using classify::ReasoningModel;

// For demand, gain and cost.
struct HeadPenalties {
  Penalties screen[kQuantities];
  Penalties encoder[kQuantities];
};

// These were chosen by how well a data set is ranked when it is left out of training.
constexpr double kCountPenalties[] = {100, 600, 1000};
constexpr HeadPenalties kAfterCounts{{{1.5, 1}, {30, 3000}, {0, 1000}}, {{0, 10}, {0, 300}, {0, 1000}}};
// These are weaker, since a user's questions resemble the traffic that follows.
constexpr HeadPenalties kAdapting{{{1.5, 1}, {30, 5}, {0, 1000}}, {{0, 1}, {0, 10}, {0, 1000}}};
constexpr float kHardGain = 0.35F;
constexpr float kUsualErrorRate = 0.3F;
constexpr float kUsualThinkingTokens = 1100;
constexpr size_t kFewestOutcomes = 40;

struct Text {
  ReasoningFeatures cues;
  classify::Subject subject;
  std::vector<float> embedding{};
  ReasoningFeatures embedded{};
};

// Each distinct prompt is read once.
class Texts {
 public:
  explicit Texts(const TrainingContext& context) : workshop_(context) {}

  const Text& add(std::string_view prompt, bool is_encoded) {
    const auto [entry, is_new] = texts_.try_emplace(classify::excerpt(prompt));
    auto& [excerpt, text] = *entry;
    if (is_new) {
      std::vector<classify::Feature> features = classify::extract_features(excerpt);
      text.subject = workshop_.subjects.decide(workshop_.subjects.screen.score(features));
      text.cues = ReasoningFeatures::of(excerpt, std::move(features), text.subject.probabilities);
    }
    if (is_encoded) wanted_.insert(excerpt);
    return text;
  }

  void encode() {
    const std::vector<std::string_view> excerpts(wanted_.begin(), wanted_.end());
    Embeddings embeddings = embed_all(excerpts, workshop_.encoder, workshop_.threads);

    for (size_t i = 0; i < excerpts.size(); ++i) {
      Text& text = texts_.at(std::string(excerpts[i]));
      text.embedding = std::move(embeddings[i]);
      text.embedded = text.cues.with_embedding(text.embedding);
    }
  }

 private:
  const TrainingContext& workshop_;
  std::map<std::string, Text> texts_;
  std::set<std::string_view> wanted_;
};

struct Lesson {
  const Text* text;
  std::string data_set;
  classify::Quantity quantity;
  float target;
  float weight;
  std::string_view source{};  // The file of an outcome, and empty for a labelled prompt.
};

enum class Inputs : uint8_t { kAll, kAllButCounts };

void add_to(classify::LinearHead& head, const classify::LinearHead& change) {
  head.bias += change.bias;
  for (auto part : {&classify::LinearHead::sparse, &classify::LinearHead::dense}) {
    (head.*part).resize(std::max((head.*part).size(), (change.*part).size()));
    for (size_t i = 0; i < (change.*part).size(); ++i) (head.*part)[i] += (change.*part)[i];
  }
}

// Adds to each head a ridge regression of what it still gets wrong.
ReasoningModel fit_residuals(ReasoningModel model, std::span<const Lesson> lessons, const HeadPenalties& penalties,
                             Inputs inputs, size_t threads) {
  parallel_for(2 * size_t{kQuantities}, threads, [&](size_t task, size_t /*worker*/) {
    const size_t quantity = task / 2;
    const bool by_encoder = task % 2 == 1;
    classify::LinearHead& head = (by_encoder ? model.by_encoder : model.by_screen)[quantity];
    std::unordered_map<const Text*, ReasoningFeatures> given;
    std::vector<Sample> samples;
    for (const Lesson& lesson : lessons) {
      if (lesson.quantity != quantity || (by_encoder && lesson.text->embedding.empty())) continue;
      const ReasoningFeatures& cues = by_encoder ? lesson.text->embedded : lesson.text->cues;
      ReasoningFeatures& own = given.try_emplace(lesson.text, cues).first->second;
      if (inputs == Inputs::kAllButCounts) std::fill_n(own.dense.begin(), ReasoningFeatures::kCounts, 0.0F);
      samples.push_back({&own, lesson.target - head.apply(cues), lesson.weight});
    }
    if (!samples.empty())
      add_to(head, fit_ridge(samples, (by_encoder ? penalties.encoder : penalties.screen)[quantity]));
  });
  return model;
}

// A ridge regression on the counts alone. A gain is compared only with the others of its file, since the differences
// between files come as much from their models as from their questions.
classify::LinearHead fit_counts(std::span<const Lesson> lessons, classify::Quantity quantity) {
  constexpr size_t kCounts = ReasoningFeatures::kCounts;
  std::map<std::string_view, std::vector<const Lesson*>> groups;
  for (const Lesson& lesson : lessons) {
    if (lesson.quantity != quantity || (quantity == kGain && lesson.source.empty())) continue;
    groups[quantity == kGain ? lesson.source : ""].push_back(&lesson);
  }
  std::deque<ReasoningFeatures> centred;
  std::vector<Sample> samples;
  for (const auto& [source, group] : groups) {
    std::array<double, kCounts> means{};
    double mean_target = 0;
    double total = 0;
    for (const Lesson* lesson : group) {
      const double share = lesson->weight / (total += lesson->weight);
      mean_target += share * (lesson->target - mean_target);
      for (size_t i = 0; i < kCounts; ++i) means[i] += share * (lesson->text->cues.dense[i] - means[i]);
    }
    for (const Lesson* lesson : group) {
      ReasoningFeatures& counts = centred.emplace_back();
      for (size_t i = 0; i < kCounts; ++i)
        counts.dense.push_back(static_cast<float>(lesson->text->cues.dense[i] - means[i]));
      samples.push_back({&counts, static_cast<float>(lesson->target - mean_target), lesson->weight});
    }
  }
  return samples.empty() ? classify::LinearHead() : fit_ridge(samples, {0, kCountPenalties[quantity]});
}

// The counts come first, because they carry over to new kinds of question. Fitted together with them, the n-grams
// would take their weight, by learning the wording of each data set.
ReasoningModel fit(std::vector<Lesson> lessons, std::string_view left_out, size_t threads) {
  std::erase_if(lessons, [&](const Lesson& lesson) { return lesson.data_set == left_out; });
  ReasoningModel model;
  for (const classify::Quantity quantity : {kDemand, kGain, kCost})
    model.by_screen[quantity] = model.by_encoder[quantity] = fit_counts(lessons, quantity);
  return fit_residuals(std::move(model), lessons, kAfterCounts, Inputs::kAllButCounts, threads);
}

// A data set's gains count by the square root of their weight, so that the largest does not decide alone.
void balance_gains(std::span<Lesson> lessons) {
  const auto is_measured = [](const Lesson& lesson) { return lesson.quantity == kGain && !lesson.source.empty(); };
  std::map<std::string, double> weights;
  for (const Lesson& lesson : lessons) {
    if (is_measured(lesson)) weights[lesson.data_set] += lesson.weight;
  }
  double before = 0;
  double after = 0;
  for (const auto& [data_set, weight] : weights) {
    before += weight;
    after += std::sqrt(weight);
  }
  for (Lesson& lesson : lessons) {
    if (is_measured(lesson)) lesson.weight *= static_cast<float>(before / after / std::sqrt(weights[lesson.data_set]));
  }
}

std::optional<float> log_cost(const datasets::Outcome& outcome) {
  if (!outcome.on.tokens) return std::nullopt;
  return static_cast<float>(std::log(std::max(*outcome.on.tokens - outcome.off.tokens.value_or(0), 20.0)));
}

struct SourceFacts {
  float rows = 0;
  float errors = 0;
  float log_cost = 0;
  float off_tokens = 0;
};

// The files come from different models. So a gain counts as the share of that model's errors that thinking mends, a
// cost is taken relative to the file's own, and an `off` that is a bare letter counts for less.
void add_outcome(const datasets::Outcome& outcome, const Text& text, const SourceFacts& facts, float weight,
                 std::vector<Lesson>& stats) {
  const std::string data_set = outcome.data_set();
  const float scale = std::clamp(kUsualErrorRate * facts.rows / std::max(facts.errors, 1.0F), 0.3F, 5.0F);
  const float trust = facts.off_tokens / facts.rows < 5 && outcome.pairing == "sibling" ? 0.5F : 1;
  stats.push_back(
      {&text, data_set, kGain, outcome.gain() * scale * trust, weight / std::max(scale, 1.0F), outcome.source});
  if (const auto cost = log_cost(outcome)) {
    stats.push_back(
        {&text, data_set, kCost, *cost - facts.log_cost / facts.rows + std::log(kUsualThinkingTokens), weight});
  }
  stats.push_back({&text, data_set, kDemand, data_set == "simpleqa" ? -1.0F : 1.0F, weight * 0.4F});
}

// Hard prompts are few, so each counts for more. An easy one says little of the gain, which its demand will cancel.
void add_prompt(const datasets::Labelled& prompt, const Text& text, std::vector<Lesson>& stats) {
  const float weight = prompt.source == "built-in" ? 2 : 1;
  if (prompt.is_hard && prompt.is_foreign)
    stats.push_back({&text, prompt.source, kCost, std::log(kUsualThinkingTokens), weight});
  stats.push_back({&text, prompt.source, kDemand, prompt.is_hard ? 1.0F : -1.0F, weight * (prompt.is_hard ? 7 : 3.0F)});
  stats.push_back({&text, prompt.source, kGain, prompt.is_hard ? kHardGain : 0, weight * (prompt.is_hard ? 4 : 0.01F)});
}

// As serving does it: the encoder only where the screen is near the price.
classify::Prediction predict(const ReasoningModel& model, const Text& text) {
  const classify::Prediction prediction = model.predict(text.cues);
  return classify::is_near(prediction, config::kBalancedPrice) ? model.predict(text.cues, text.embedding) : prediction;
}

using ReadOutcome = std::pair<const datasets::Outcome*, const Text*>;

void add_areas(const std::string& name, std::span<const ReadOutcome> rows, const ReasoningModel& with,
               const ReasoningModel& without, Table& table) {
  const std::pair<std::string, std::optional<datasets::Split>> splits[] = {
      {"dev", datasets::Split::kDev}, {"test", datasets::Split::kTest}, {"all", std::nullopt}};
  for (const auto& [label, split] : splits) {
    std::vector<Scored> scored[3];
    for (const auto& [outcome, text] : rows) {
      if (split && outcome->split != split) continue;
      scored[0].push_back({outcome, reasoning::table_says({}, text->subject) ? 1.0 : 0.0});
      scored[1].push_back({outcome, without.predict(text->cues).score()});
      scored[2].push_back({outcome, with.predict(text->cues).score()});
    }
    if (scored[0].empty()) continue;
    // A model that was trained on most of the rows has no fair score on all of them.
    table.rows.push_back({name, label, scored[0].size(), gain_area(trade_off(scored[0])),
                          gain_area(trade_off(scored[1])), split ? gain_area(trade_off(scored[2])) : NAN});
  }
}

}  // namespace

TrainedReasoning train_reasoning(const TrainingContext& context, const std::vector<datasets::Outcome>& outcomes,
                                 std::vector<datasets::Labelled> prompts, size_t most_encoded, bool leave_out) {
  std::map<std::string, SourceFacts> facts;
  std::map<std::string, std::set<std::string_view>> distinct;
  std::map<std::string, float> counts;
  for (const datasets::Outcome& outcome : outcomes) {
    if (outcome.split != datasets::Split::kTrain) continue;
    SourceFacts& own = facts[outcome.source];
    own = {own.rows + 1, own.errors + static_cast<float>(!outcome.off.correct),
           own.log_cost + log_cost(outcome).value_or(0),
           own.off_tokens + static_cast<float>(outcome.off.tokens.value_or(0))};
    distinct[outcome.data_set()].insert(outcome.prompt);
    ++counts[outcome.data_set()];
  }
  for (const datasets::Labelled& prompt : prompts) distinct[prompt.source].insert(prompt.prompt);
  const auto is_encoded = [&](const std::string& data_set, const std::string& prompt, bool is_foreign = false) {
    return hash64(prompt) % std::max<size_t>(distinct[data_set].size(), 1) <
           most_encoded * (data_set == "mmlu_pro" || is_foreign ? 3 : 1);
  };
  std::ranges::move(datasets::built_in_prompts(), std::back_inserter(prompts));

  Texts texts(context);
  std::vector<Lesson> stats;
  std::map<std::string, std::vector<ReadOutcome>> scored;
  for (const datasets::Outcome& outcome : outcomes) {
    const std::string data_set = outcome.data_set();
    const Text& text =
        texts.add(outcome.prompt, outcome.split == datasets::Split::kTrain && is_encoded(data_set, outcome.prompt));
    // A question that several models answered counts for less each time.
    const float weight = std::sqrt(static_cast<float>(distinct[data_set].size()) / std::max(counts[data_set], 1.0F));
    if (outcome.split == datasets::Split::kTrain) add_outcome(outcome, text, facts[outcome.source], weight, stats);
    scored[data_set].emplace_back(&outcome, &text);
  }
  for (const datasets::Labelled& prompt : prompts) {
    const bool is_foreign = prompt.is_foreign || classify::language_of(prompt.prompt) != classify::kEnglish;
    if (prompt.split != datasets::Split::kTrain || (is_foreign && !context.subjects.is_multilingual())) continue;
    // Only the encoder reads other languages, so it gets more of them.
    const bool encodes = is_encoded(prompt.source, prompt.prompt, is_foreign);
    if (encodes || !is_foreign) add_prompt(prompt, texts.add(prompt.prompt, encodes), stats);
  }
  TrainedReasoning trained{
      .report = {"Gain area, by the screen alone", {"data set", "split", "rows", "table", "left out", "trained on"}}};
  texts.encode();
  balance_gains(stats);
  trained.model = fit(stats, "", context.threads);
  trained.model.subjects = context.subjects.labels;
  trained.model.encoder_fingerprint = context.encoder.fingerprint();
  trained.model.width = context.encoder.transformer().width;
  if (!leave_out) return trained;
  for (const auto& [data_set, rows] : scored)
    add_areas(data_set, rows, trained.model, fit(stats, data_set, context.threads), trained.report);
  return trained;
}

Adapted adapt_reasoning(const TrainingContext& context, const std::vector<datasets::Outcome>& outcomes,
                        const ReasoningModel& base, const ReasoningModel& current) {
  const auto trained_on =
      static_cast<size_t>(std::ranges::count(outcomes, datasets::Split::kTrain, &datasets::Outcome::split));
  if (outcomes.size() < kFewestOutcomes || trained_on == 0 || trained_on == outcomes.size()) {
    fail(Fault::kBadInput, "cannot fit the predictor",
         concat("there are ", outcomes.size(), " outcomes, ", trained_on, " of them to train on"),
         concat("give ", kFewestOutcomes, " or more, best several hundred, and leave some out of the train split"));
  }
  const bool can_encode = base.encoder_fingerprint == context.encoder.fingerprint();
  Texts texts(context);
  std::vector<Lesson> stats;
  std::vector<ReadOutcome> held_out;
  for (const datasets::Outcome& outcome : outcomes) {
    const Text& text = texts.add(outcome.prompt, can_encode);
    if (outcome.split != datasets::Split::kTrain) {
      held_out.emplace_back(&outcome, &text);
      continue;
    }
    stats.push_back({&text, "own", kGain, outcome.gain(), 4});
    if (const auto cost = log_cost(outcome)) stats.push_back({&text, "own", kCost, *cost, 4});
    if (outcome.gain() > 0 && base.by_screen[kDemand].apply(text.cues) < 1)
      stats.push_back({&text, "own", kDemand, 1, 1});
  }
  // Small talk must stay off, whatever the questions were.
  for (const datasets::Labelled& prompt : datasets::built_in_prompts()) {
    if (!prompt.is_hard) stats.push_back({&texts.add(prompt.prompt, can_encode), "built-in", kDemand, -1, 1});
  }
  texts.encode();
  Adapted adapted{
      fit_residuals(base, stats, kAdapting, Inputs::kAll, context.threads),
      {"On the rows that were not trained on", {"predictor", "rows", "gain error", "cost error", "gain area"}}};
  adapted.report.note =
      "The errors are root mean squares: of the gain in accuracy, and of the logarithm of the tokens.";
  std::vector<double> errors;
  for (const ReasoningModel* model : {&current, static_cast<const ReasoningModel*>(&adapted.model)}) {
    double gain = 0;
    double cost = 0;
    double costs = 0;
    std::vector<Scored> scored;
    for (const auto& [outcome, text] : held_out) {
      const classify::Prediction prediction =
          model->encoder_fingerprint == base.encoder_fingerprint ? predict(*model, *text) : model->predict(text->cues);
      gain += std::pow(prediction.gain - outcome->gain(), 2) / static_cast<double>(held_out.size());
      if (const auto actual = log_cost(*outcome)) cost += std::pow(std::log(prediction.tokens) - *actual, 2);
      costs += outcome->on.tokens ? 1 : 0;
      scored.push_back({outcome, prediction.score()});
    }
    errors.push_back(gain);
    adapted.report.rows.push_back({model == &current ? "current" : "new", held_out.size(), std::sqrt(gain),
                                   std::sqrt(ratio(cost, costs)), gain_area(trade_off(scored))});
  }
  adapted.is_worse = errors[1] > errors[0] + 1e-9;
  return adapted;
}

}  // namespace reckon::learn
