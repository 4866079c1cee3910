#include "learn/train.h"

#include <cmath>
#include <set>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "learn/embed.h"
#include "learn/fit.h"

namespace reckon::learn {
namespace {

using classify::Scores;
using classify::SubjectModel;

// Of the main set's dev rows. It leaves room under the aim of a quarter on other rows like them.
constexpr double kEncoderShare = 0.22;

struct DevRow {
  Scores from_screen;
  Scores from_head;
  size_t label;
};

// With a limit, only the main set is encoded: its dev rows, and as many training rows as fit, evenly spread.
std::vector<bool> choose_encoded(const std::vector<datasets::Example>& examples, size_t most) {
  const auto is_trained = [](const datasets::Example& example) {
    return example.is_main && example.split == datasets::Split::kTrain;
  };
  const auto count = static_cast<size_t>(std::ranges::count_if(examples, is_trained));
  std::vector<bool> chosen;
  chosen.reserve(examples.size());
  size_t index = 0;
  for (const datasets::Example& example : examples) {
    const bool is_everyday = example.label == classify::kEveryday && example.split == datasets::Split::kTrain &&
                             hash64(example.text) % 16 == 0;
    chosen.push_back(most == 0 || is_everyday || (example.is_main && example.split == datasets::Split::kDev) ||
                     (is_trained(example) && index++ * std::min(count, most) % count < most));
  }
  return chosen;
}

Embeddings embed_chosen(const std::vector<datasets::Example>& examples, const std::vector<bool>& is_encoded,
                        const encoder::Encoder& encoder, size_t threads) {
  std::vector<std::string_view> texts;
  for (size_t i = 0; i < examples.size(); ++i) {
    if (is_encoded[i]) texts.emplace_back(examples[i].text);
  }
  Embeddings found = embed_all(texts, encoder, threads);
  Embeddings embeddings(examples.size());
  for (size_t i = 0, next = 0; i < examples.size(); ++i) {
    if (is_encoded[i]) embeddings[i] = std::move(found[next++]);
  }
  return embeddings;
}

double log_loss(const std::vector<DevRow>& rows, float screen_factor, float head_factor) {
  double loss = 0;
  for (const DevRow& row : rows) {
    Scores scores(row.from_screen.size());
    for (size_t i = 0; i < scores.size(); ++i)
      scores[i] = screen_factor * row.from_screen[i] + head_factor * row.from_head[i];
    loss -= std::log(classify::softmax(scores)[row.label] + 1e-9);
  }
  return loss;
}

// The factors for the screen's and the head's scores that give the least loss.
std::pair<float, float> best_factors(const std::vector<DevRow>& rows, int most_head_tenths) {
  std::pair<float, float> best;
  double least = INFINITY;
  for (int quarters = 2; quarters <= 32; ++quarters) {
    for (int tenths = std::min(1, most_head_tenths); tenths <= most_head_tenths; ++tenths) {
      const std::pair factors{static_cast<float>(quarters) / 4, static_cast<float>(tenths) / 10};
      if (const double loss = log_loss(rows, factors.first, factors.second); loss < least) {
        least = loss;
        best = factors;
      }
    }
  }
  return best;
}

void scale(std::vector<float>& values, float factor) {
  for (float& value : values) value *= factor;
}

// Turns both parts' scores into calibrated log-odds, and sets how sure the screen must be.
void calibrate(SubjectModel& model, std::vector<DevRow> rows) {
  const float alone = best_factors(rows, 0).first;
  const auto [with_head, head] = best_factors(rows, 12);
  scale(model.screen.scales, alone);
  scale(model.screen.bias, alone);
  scale(model.head.output, head);
  scale(model.head.output_bias, head);
  model.screen_share = with_head / alone;

  std::vector<float> confidences;
  for (DevRow& row : rows) {
    scale(row.from_screen, alone);
    confidences.push_back(model.decide(row.from_screen).confidence);
  }
  std::ranges::sort(confidences);
  model.sure_from = confidences[static_cast<size_t>(kEncoderShare * static_cast<double>(rows.size()))];
}

void score(const SubjectModel& model, const datasets::Example& example, std::span<const float> embedding,
           Tally& tally) {
  const std::string_view truth = example.label == classify::kEveryday ? classify::kOther : example.label;
  const Scores from_screen = model.screen.score(example.text);
  classify::Subject subject = model.decide(from_screen);
  ++tally.rows;
  tally.right_by_screen += subject.name == truth ? 1 : 0;
  if (subject.confidence < model.sure_from) {
    ++tally.sent_to_encoder;
    subject = model.decide(model.combine(from_screen, model.head.score(embedding)));
  }
  tally.right_by_cascade += subject.name == truth ? 1 : 0;
}

std::vector<std::string> find_labels(const std::vector<datasets::Example>& examples) {
  constexpr size_t kMostLabels = 255;
  std::set<std::string> labels;
  for (const datasets::Example& example : examples) {
    if (example.split == datasets::Split::kTrain) labels.insert(example.label);
  }
  const bool has_dev = std::ranges::any_of(examples, [&](const datasets::Example& example) {
    return example.is_main && example.split == datasets::Split::kDev && labels.contains(example.label);
  });
  if (labels.size() < 2 || labels.size() > kMostLabels || !has_dev) {
    fail(Fault::kBadInput, "cannot train",
         has_dev ? concat("the rows have ", labels.size(), " categories") : "no row is in the dev split",
         concat("give a few dozen rows or more for each of 2 to ", kMostLabels, " categories"));
  }
  return {labels.begin(), labels.end()};
}

}  // namespace

Trained train_subject(std::vector<datasets::Example> examples, const encoder::Encoder& encoder, size_t threads,
                      size_t most_encoded) {
  std::erase_if(examples, [](const datasets::Example& example) {
    return example.split == datasets::Split::kTrain && example.weight == 0;
  });
  Trained trained;
  SubjectModel& model = trained.model;
  model.labels = find_labels(examples);
  model.encoder_fingerprint = encoder.fingerprint();
  const auto label_of = [&](const datasets::Example& example) {
    return static_cast<size_t>(std::ranges::find(model.labels, example.label) - model.labels.begin());
  };
  const std::vector<bool> is_encoded = choose_encoded(examples, most_encoded);
  const Embeddings embeddings = embed_chosen(examples, is_encoded, encoder, threads);
  std::vector<TrainingRow> rows;
  for (size_t i = 0; i < examples.size(); ++i) {
    const datasets::Example& example = examples[i];
    if (example.split == datasets::Split::kTrain)
      rows.push_back({example.text, embeddings[i], label_of(example), example.weight});
  }
  log::info(concat("fitting the screen and the head to ", rows.size(), " rows"));
  model.screen = fit_screen(rows, model.labels.size(), threads);
  std::erase_if(rows, [](const TrainingRow& row) { return row.embedding.empty(); });
  model.head = fit_head(rows, model.labels.size());

  std::vector<DevRow> dev;
  for (size_t i = 0; i < examples.size(); ++i) {
    const datasets::Example& example = examples[i];
    if (example.split == datasets::Split::kDev && example.is_main && label_of(example) < model.labels.size()) {
      dev.push_back({model.screen.score(example.text), model.head.score(embeddings[i]), label_of(example)});
    }
  }
  calibrate(model, std::move(dev));

  for (size_t i = 0; i < examples.size(); ++i) {
    const datasets::Example& example = examples[i];
    if (example.split != datasets::Split::kTrain && is_encoded[i])
      score(model, example, embeddings[i], trained.scores[{example.split, example.source}]);
  }
  return trained;
}

}  // namespace reckon::learn
