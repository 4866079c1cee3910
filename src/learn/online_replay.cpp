#include "learn/online_replay.h"

#include "api/view.h"
#include "base/text.h"
#include "datasets/answer_pairs.h"
#include "learn/tradeoff.h"
#include "reasoning/answers.h"
#include "reasoning/loop/controller.h"

namespace reckon::learn {
namespace {

using reasoning::Plan;

constexpr double kJudgeTokens = 2;

struct Replayed {
  const datasets::AnswerPair* pair;
  reasoning::Comparison comparison;
  bool changed_by_chance = false;
};

struct Run {
  double lost = 0;  // In points.
  double saved = 0;
  double calls = 0;  // For each request.
  reasoning::Quality reported;
};

// In place of a judge, free text counts as the same only if both answers are right.
std::pair<bool, bool> differ_and_need_judge(const std::string& one, const std::string& other, bool are_both_right) {
  const reasoning::Agreement agreement = reasoning::compare_answers({.text = one}, {.text = other});
  if (agreement == reasoning::Agreement::kNeedsJudge) return {!are_both_right, true};
  return {agreement == reasoning::Agreement::kDifferent, false};
}

Replayed replayed(const datasets::AnswerPair& pair, const classify::Reading& reading) {
  const datasets::Outcome& outcome = pair.outcome;
  Replayed row{&pair,
               {.prompt = reasoning::PromptFeatures::of(classify::excerpt(outcome.prompt), reading,
                                                        outcome.prompt.size() / api::kBytesPerToken, false, 0),
                .changed = outcome.off.correct != outcome.on.correct,
                .tokens_without = tokens_of(outcome, false),
                .tokens_with = tokens_of(outcome, true)}};
  if (!pair.has_answers) return row;
  reasoning::Comparison& comparison = row.comparison;
  std::tie(comparison.changed, comparison.was_judged) =
      differ_and_need_judge(pair.without, pair.with, outcome.off.correct && outcome.on.correct);
  if (pair.again)
    row.changed_by_chance =
        differ_and_need_judge(pair.again->first, pair.with, pair.again->second && outcome.on.correct).first;
  api::ReplyContent draft{.text = pair.draft_text};
  if (pair.other_probability) draft.tokens = {{pair.without, *pair.other_probability}};
  comparison.draft = reasoning::DraftFeatures::of(draft);
  return row;
}

Run run_once(std::vector<const Replayed*> rows, const reasoning::LoopTerms& terms, uint64_t seed) {
  Random random(seed);
  random.shuffle(rows);
  std::ranges::stable_sort(rows, {}, [](const Replayed* row) { return row->pair->phase; });
  const auto loop = std::make_unique<reasoning::LossController>();
  Run run;
  double always = 0;
  double spent = 0;
  const auto extra_call = [&](double tokens) {
    loop->add_extra_tokens(tokens);
    spent += tokens;
    ++run.calls;
  };
  for (const Replayed* row : rows) {
    reasoning::Comparison comparison = row->comparison;
    Plan plan = loop->plan(comparison.prompt, terms, random);
    if (plan.action == Plan::Action::kDraft)
      loop->judge_draft(plan, comparison.prompt, *comparison.draft, terms, random);
    const bool thinks = plan.action == Plan::Action::kThink;
    const double tokens = thinks ? comparison.tokens_with : comparison.tokens_without;
    loop->add_served(plan, tokens, true);
    always += comparison.tokens_with;
    spent += tokens;
    ++run.calls;
    if (!thinks) run.lost += row->pair->outcome.gain();
    if (!plan.compares) continue;

    extra_call(thinks ? comparison.tokens_without : comparison.tokens_with);
    if (plan.repeats) {
      extra_call(comparison.tokens_with);
      comparison.changed_by_chance = row->changed_by_chance;
    }
    for (size_t left = plan.repeats ? 2 : 1; comparison.was_judged && left > 0; --left) extra_call(kJudgeTokens);
    // The router gets a draft's log-probabilities only from a call that it made for that.
    if (!terms.may_draft || (!thinks && !plan.had_draft)) comparison.draft.reset();
    loop->add_comparison(plan, comparison);
  }
  const auto count = static_cast<double>(rows.size());
  return {100 * run.lost / count, 1 - ratio(spent, always), run.calls / count, loop->quality(terms)};
}

std::vector<Table::Cell> summarize_runs(const std::string& source, size_t rows, const std::vector<Run>& runs,
                                        double max_loss) {
  const auto mean = [&](const auto& value) {
    double sum = 0;
    for (const Run& run : runs) sum += std::invoke(value, run);
    return sum / static_cast<double>(runs.size());
  };
  const auto count = [&](const auto& holds) { return static_cast<size_t>(std::ranges::count_if(runs, holds)); };
  return {source,
          rows,
          mean(&Run::lost),
          std::ranges::max(runs, {}, &Run::lost).lost,
          count([&](const Run& run) { return run.lost <= max_loss; }),
          mean([](const Run& run) { return run.reported.loss.mean; }),
          count([](const Run& run) { return run.reported.loss.low <= run.lost && run.lost <= run.reported.loss.high; }),
          mean(&Run::saved),
          std::ranges::min(runs, {}, &Run::saved).saved,
          mean([](const Run& run) { return run.reported.saved.mean; }),
          mean(&Run::calls)};
}

}  // namespace

Table replay_online(const Evaluation& evaluation, size_t seeds) {
  const config::Reasoning& settings = evaluation.config.reasoning;
  const double max_loss = settings.max_loss.value_or(1);
  Table table{"The reasoning loop, by source",
              {"source", "rows", "points lost", "most lost", "runs within", "reported lost", "runs covered", "saved",
               "least saved", "reported saved", "calls"}};
  table.note =
      concat("Over ", seeds, " runs at max_loss ", max_loss, settings.drafts ? ", with drafts" : ", without drafts",
             ", against always thinking, with the warm-up and every extra call.\n",
             "Within: runs that lost no more than that. Covered: runs whose reported interval holds the true loss.");
  for (const std::filesystem::path& file : datasets::files_in(evaluation.data)) {
    std::vector<datasets::AnswerPair> pairs = datasets::read_answer_pairs(file);
    if (pairs.empty()) continue;
    pairs.resize(std::min(pairs.size(), evaluation.most_rows));
    std::vector<std::string> prompts;
    prompts.reserve(pairs.size());
    for (const datasets::AnswerPair& pair : pairs) prompts.push_back(pair.outcome.prompt);
    const auto analyses = analysis::analyse(evaluation.models, evaluation.config, prompts, {.guards = false});
    std::vector<Replayed> rows;
    rows.reserve(pairs.size());
    std::vector<const Replayed*> order;
    order.reserve(pairs.size());
    for (size_t i = 0; i < pairs.size(); ++i)
      order.push_back(&rows.emplace_back(replayed(pairs[i], analyses[i].reading)));

    const reasoning::LoopTerms terms{
        .max_loss = max_loss / 100, .compare = settings.compare, .may_draft = settings.drafts && pairs[0].has_answers};
    std::vector<Run> runs;
    runs.reserve(seeds);
    for (uint64_t seed = 0; seed < seeds; ++seed) runs.push_back(run_once(order, terms, seed));
    const std::string name = file.filename();
    table.rows.push_back(
        summarize_runs(name.substr(0, std::min(name.rfind(".jsonl"), name.rfind('.'))), rows.size(), runs, max_loss));
  }
  return table;
}

}  // namespace reckon::learn
