#include "learn/replay.h"

#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "learn/plot.h"
#include "reasoning/choice.h"

namespace reckon::learn {
namespace {

constexpr double kAssumedTokensPerSecond = 40;

bool holds(const std::string& name, std::string_view part) { return name.find(part) != std::string::npos; }

double seconds_of(const datasets::Outcome& outcome, bool thinks) {
  return (thinks ? outcome.on : outcome.off).seconds.value_or(tokens_of(outcome, thinks) / kAssumedTokensPerSecond);
}

}  // namespace

Replay::Replay(const Evaluation& evaluation, const std::vector<datasets::Outcome>& outcomes, bool is_live)
    : price_(evaluation.config.reasoning.price), is_live_(is_live) {
  std::map<std::string_view, size_t> places;
  std::map<std::pair<std::string, datasets::Split>, size_t> counts;
  for (const datasets::Outcome& outcome : outcomes) ++counts[{outcome.source, outcome.split}];
  std::vector<std::string> texts;
  std::vector<const datasets::Outcome*> taken;
  for (const datasets::Outcome& outcome : outcomes) {
    if (!is_live && outcome.split != evaluation.split && outcome.split != datasets::Split::kDev) continue;
    if (hash64(outcome.prompt) % counts[{outcome.source, outcome.split}] >= evaluation.most_rows) continue;
    if (places.emplace(outcome.prompt, texts.size()).second) texts.push_back(outcome.prompt);
    taken.push_back(&outcome);
  }
  const std::vector<analysis::Analysis> analyses =
      analysis::analyse(evaluation.models, evaluation.config, texts, {.guards = false});
  for (const datasets::Outcome* outcome : taken) {
    const classify::Reading& reading = analyses[places[outcome->prompt]].reading;
    const Row row{outcome, outcome->category.empty() ? reading.subject.name : outcome->category,
                  reading.prediction.score(), reasoning::table_says(evaluation.config.reasoning, reading.subject)};
    if (is_live || outcome->split == evaluation.split) scored_.push_back(row);
    if (!is_live && outcome->split == datasets::Split::kDev) dev_.push_back(row);
  }
}

std::vector<Point> Replay::curve(const std::vector<Row>& rows, const Filter& filter, bool by_table) {
  std::vector<Scored> scored;
  for (const Row& row : rows) {
    if (!filter || filter(*row.outcome))
      scored.push_back({row.outcome, by_table ? static_cast<double>(row.by_table) : row.score});
  }
  return trade_off(std::move(scored));
}

Table Replay::by_source() const {
  Table table{"Reasoning, by source",
              {"source", "table area", "area", "saved", "points lost", "saved at price", "lost at price"}};
  table.note = concat(
      "Area: the share of thinking's gain that is kept, averaged over every threshold; chance is 0.5. Saved: tokens "
      "against always\n",
      "thinking, at the threshold that loses one point on dev, and then at the configured price of ", price_, ".");
  std::vector<std::pair<std::string, Filter>> groups;
  std::set<std::string> sources;
  for (const Row& row : scored_) sources.insert(row.outcome->source);
  groups.reserve(sources.size());
  for (const std::string& source : sources)
    groups.emplace_back(source, [source](const datasets::Outcome& o) { return o.source == source; });
  if (sources.size() > 1) {
    groups.emplace_back("Qwen3-14B and 30B together", [](const datasets::Outcome& o) {
      return holds(o.source, "qwen3-14b") || holds(o.source, "qwen3-30b");
    });
    groups.emplace_back("DeepSeek medical together",
                        [](const datasets::Outcome& o) { return holds(o.source, "deepseek-v3-r1"); });
    groups.emplace_back("mixed: all together", nullptr);
  }
  for (const auto& [name, filter] : groups) {
    const std::vector<Point> ours = curve(scored_, filter, false);
    const std::vector<Point> on_dev = curve(dev_, filter, false);
    if (ours.size() == 1) continue;
    auto& cells = table.rows.emplace_back(
        std::vector<Table::Cell>{name, gain_area(curve(scored_, filter, true)), gain_area(ours)});
    for (const double price : {on_dev.size() > 1 ? first_within_a_point(on_dev).price : NAN, price_}) {
      const Point point = std::isnan(price) ? Point{0, 0, NAN, NAN} : at_price(ours, price);
      cells.emplace_back(1 - ratio(point.tokens, ours.back().tokens));
      cells.emplace_back(100 * (ours.back().accuracy - point.accuracy));
    }
  }
  return table;
}

Table Replay::by_subject() const {
  constexpr std::string_view kPolicies[] = {"never", "always", "table", "reckon"};
  using Sums = std::array<std::array<double, 4>, 4>;  // For each policy: rows, right answers, tokens and seconds.
  std::map<std::string, Sums> subjects;
  for (const Row& row : scored_) {
    const bool choices[] = {false, true, row.by_table, row.score >= price_};
    for (Sums* sums : {&subjects[row.subject], &subjects["(all)"]}) {
      for (size_t i = 0; i < sums->size(); ++i) {
        const double added[] = {1, static_cast<double>((choices[i] ? row.outcome->on : row.outcome->off).correct),
                                tokens_of(*row.outcome, choices[i]), seconds_of(*row.outcome, choices[i])};
        std::ranges::transform((*sums)[i], added, (*sums)[i].begin(), std::plus());
      }
    }
  }
  Table table{"Reasoning, by subject", {"subject", "policy", "rows", "accuracy", "tokens", "seconds"}};
  for (const auto& [subject, sums] : subjects) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const auto [rows, right, tokens, time] = sums[i];
      table.rows.push_back(
          {subject, std::string(kPolicies[i]), static_cast<size_t>(rows), right / rows, tokens / rows, time / rows});
    }
  }
  const auto lacking = [&](auto member) {
    return std::ranges::count_if(scored_, [&](const Row& row) { return !(row.outcome->on.*member); });
  };
  table.note = concat(is_live_ ? "Measured: each question was asked in both modes" : "Replayed: no model was run",
                      ", and each policy gets the outcome of the mode that it picks.\n", "Estimated: the thinking of ",
                      lacking(&datasets::Outcome::Mode::tokens), " rows, as ", kUnknownThinkingTokens,
                      " tokens, and the time of ", lacking(&datasets::Outcome::Mode::seconds), " rows, at ",
                      kAssumedTokensPerSecond, " tokens a second.");
  return table;
}

std::string Replay::plot() const {
  const std::vector<Point> ours = curve(scored_, nullptr, false);
  return plot_trade_off(ours, {{"never", ours.front()},
                               {"always", ours.back()},
                               {"the table", at_price(curve(scored_, nullptr, true), 1)},
                               {"Reckon", at_price(ours, price_)}});
}

Table evaluate_everyday(const Evaluation& evaluation) {
  std::map<std::pair<bool, std::string>, std::vector<std::string>> groups;
  for (datasets::Labelled& prompt : datasets::read_everyday(evaluation.data)) {
    std::vector<std::string>& texts = groups[{prompt.is_hard, prompt.source}];
    if (prompt.split == evaluation.split && texts.size() < evaluation.most_rows)
      texts.push_back(std::move(prompt.prompt));
  }
  Table table{"Everyday prompts that think", {"source", "label", "rows", "other language", "thinking", "to encoder"}};
  table.note = "The labels are model-labelled, by task. A prompt in a language that no model covers is not counted.";
  const auto add = [&](const std::string& name, bool is_hard, const std::array<size_t, 4>& counts) {
    if (counts[0] > 0)
      table.rows.push_back({name, is_hard ? "hard" : "easy", counts[0], counts[1], ratio(counts[2], counts[0]),
                            ratio(counts[3], counts[0])});
  };
  std::array<size_t, 4> totals[2] = {};
  for (const auto& [key, texts] : groups) {
    std::array<size_t, 4> counts{};
    for (const analysis::Analysis& one :
         analysis::analyse(evaluation.models, evaluation.config, texts, {.guards = false})) {
      ++counts[one.reading.is_covered ? 0 : 1];
      counts[2] +=
          one.reading.is_covered && reasoning::is_worth_thinking(evaluation.config.reasoning, one.reading) ? 1 : 0;
      counts[3] += one.reading.is_covered && one.reading.by_encoder ? 1 : 0;
    }
    add(key.second, key.first, counts);
    std::ranges::transform(totals[key.first ? 1 : 0], counts, totals[key.first ? 1 : 0].begin(), std::plus());
  }
  add("all", false, totals[0]);
  add("all", true, totals[1]);
  return table;
}

}  // namespace reckon::learn
