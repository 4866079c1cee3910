#include "reasoning/loop/controller.h"

#include <numeric>

namespace reckon::reasoning {
namespace {

using Action = Plan::Action;
using Inputs = OnlineProbit::Inputs;

constexpr uint64_t kWarmUpComparisons = 64;
// The loop aims this far under the bound, so that its estimate's error seldom takes it over.
constexpr double kAim = 0.95;
// With a budget, this share of the bound goes to the replies that reach it.
constexpr double kBudgetsShare = 0.1;
// Loss beyond the bound is made up for within about this many requests. What was not lost is not spent later.
constexpr double kRepaymentRequests = 1000;
// The threshold follows the traffic with a lag. Meanwhile, the risks that it lets through may add up to this many
// changed answers beyond this multiple of the bound.
constexpr double kMostRecentRisk = 2;
constexpr double kRecentRiskFactor = 1.5;

// Drafts hold back the first token, so they must save this much more of the tokens to be used.
constexpr double kLeastGainOfDrafts = 0.03;
constexpr uint64_t kFewestDraftComparisons = 30;

// After this many samples in a row that did not change, the sample shrinks to this share of `compare`.
constexpr uint64_t kQuietSamples = 20;
constexpr double kQuietShare = 0.5;
// The most of the thinking requests that are also asked without it, and the least of them.
constexpr double kMostExplored = 0.15;
constexpr double kLeastExplored = 0.03;
// Comparisons that only teach may take this share of what always thinking would, and this share of the saving.
constexpr double kExploringShare = 0.025;
constexpr double kExploringShareOfSaving = 0.05;
// A second sample with thinking is dear, so few are taken unless some have differed.
constexpr uint64_t kFirstRepeats = 8;
constexpr double kFirstJudgedRepeats = 24;
constexpr double kRareRepeats = 0.002;
constexpr double kFrequentRepeats = 0.3;
// Where chance seems to explain most changes, only more such samples can show it. They get this much more to spend.
constexpr double kExploringShareForChance = 0.025;

constexpr uint64_t kRequestsPerFading = 64;
double fading(double half_life) { return std::exp2(-static_cast<double>(kRequestsPerFading) / half_life); }

Inputs inputs_of(const PromptFeatures& prompt) {
  return {{1, std::clamp(std::log((prompt.score + 0.1) / 6), -3.0, 2.0), std::log((prompt.tokens + 1) / 100.0),
           prompt.is_everyday ? 1.0 : 0.0, prompt.has_tools ? 1.0 : 0.0},
          prompt.words};
}

Inputs inputs_of(const PromptFeatures& prompt, const DraftFeatures& draft) {
  Inputs inputs = inputs_of(prompt);
  if (draft.doubt && draft.has_short_answer) {
    inputs.dense[5] = 1;
    // A step for each hundredfold of doubt, since the risk does not rise evenly.
    for (size_t step = 0; step < 4; ++step)
      inputs.dense[6 + step] =
          std::clamp((*draft.doubt + 8 - 2 * static_cast<double>(step)) / 2, 0.0, 1.0) - (step < 3 ? 1 : 0);
    // An unsure draft is a risk however the question is worded. The wording tells where sure drafts are wrong.
    inputs.words_weight = std::lerp(1.0, 0.3, std::clamp((*draft.doubt + 4) / 2.0, 0.0, 1.0));
  } else if (draft.doubt) {
    inputs.dense[10] = std::max<double>(*draft.doubt + 1, -4);
  }
  inputs.dense[11] = std::log1p(draft.hedges);
  inputs.dense[12] = draft.hedges > 0 ? 1 : 0;
  inputs.dense[13] = std::log((draft.bytes + 1) / 100.0) / 2;
  return inputs;
}

// Before any comparison, a third of the answers are taken to change, and more of those that look hard or unsure.
const OnlineProbit::Prior kChangePrior{
    .means = {-0.5, 0.1, 0, -0.2, 0, 0, 0.6, 0.6, 0.6, 0.4, 0.3, 0.15, 0.1, 0},
    .variances = {1, 0.03, 0.05, 0.2, 0.5, 0.3, 0.3, 0.3, 0.3, 0.15, 0.2, 0.1, 0.2, 0.1},
    .word_variance = 0.3};
const OnlineProbit::Prior kJudgedPrior{.means = {}, .variances = {4, 0.1, 0.1, 1, 1}, .word_variance = 4};

}  // namespace

LossController::LossController() : by_prompt_(kChangePrior), by_draft_(kChangePrior), is_judged_(kJudgedPrior) {}

bool LossController::is_warming_up() const { return counts_.comparisons < kWarmUpComparisons; }

double LossController::allowance(const LoopTerms& terms) const {
  // One changed answer in a small sample moves the mean a long way, so only what is fairly sure counts.
  const Interval lost = ledger_.loss();
  const double debt = std::max(std::midpoint(lost.low, lost.mean) - terms.max_loss, 0.0) * ledger_.requests();
  const double aim = terms.max_loss * (kAim - (terms.may_set_budget ? kBudgetsShare : 0));
  return std::max(aim - debt / kRepaymentRequests, 0.0);
}

double LossController::loss_share(const PromptFeatures& prompt) const {
  const double direct = loss_share(false);
  const double judged = loss_share(true);
  return direct == judged ? direct : std::lerp(direct, judged, is_judged_.predict(inputs_of(prompt)));
}

// The share of the tokens that is saved if this share of the requests skips thinking, and that share gets a draft.
double LossController::saving_of(double skipped, double drafted, const LoopTerms& terms) const {
  const double with = std::max(ledger_.tokens_with(), 1.0);
  const double rejected = std::max(drafted - skipped, 0.0);
  // After a turn with thinking, every draft misses the conversation's cache. Otherwise only the thinking after one
  // does.
  const double switches = terms.thought_before ? drafted : rejected;
  const double wasted = rejected * ledger_.tokens_without() + switches * terms.switch_cost / kReadPerWritten;
  return (skipped * (with * (1 - terms.compare) - ledger_.tokens_without()) - wasted) / with;
}

bool LossController::drafts_pay(double allowed, const LoopTerms& terms) const {
  if (!terms.may_draft || counts_.draft_comparisons < kFewestDraftComparisons) return false;
  const double without = std::max(saving_of(prompt_threshold_.cut(allowed).share, 0, terms), 0.0);
  return saving_of(draft_threshold_.cut(allowed).share, 1, terms) > without + kLeastGainOfDrafts;
}

bool LossController::can_explore() const {
  const double share = kExploringShare + (changes_mostly_by_chance() ? kExploringShareForChance : 0);
  return counts_.explored_tokens <=
         share * ledger_.baseline_tokens() + kExploringShareOfSaving * std::max(ledger_.gross_saving(), 0.0);
}

bool LossController::changes_mostly_by_chance() const {
  return std::ranges::any_of(chance_, &ChanceDiscount::explains_most);
}

double LossController::chance_of_repeat() const {
  if (changes_mostly_by_chance()) return 1;
  const bool may_differ = std::ranges::any_of(chance_, &ChanceDiscount::has_differed) ||
                          (chance_[1].samples() > 0 && chance_[1].samples() < kFirstJudgedRepeats);
  return may_differ ? kFrequentRepeats : kRareRepeats;
}

bool LossController::take_risk(double risk) {
  if (counts_.recent_risk + risk > kMostRecentRisk) return false;
  counts_.recent_risk += risk;
  return true;
}

void LossController::count_request(const LoopTerms& terms) {
  counts_.recent_risk = std::max(counts_.recent_risk - kRecentRiskFactor * terms.max_loss, 0.0);
  if (++counts_.requests % kRequestsPerFading != 0) return;
  new_wording_.fade(static_cast<float>(fading(128)));
  for (RiskThreshold* threshold : {&prompt_threshold_, &draft_threshold_}) threshold->fade(fading(250), fading(5000));
  const double slowly = fading(20'000);
  for (ChanceDiscount& chance : chance_) chance.fade(slowly);
  grades_.fade(slowly);
  ledger_.fade(slowly);
  lengths_.fade(slowly);
  counts_.explored_tokens *= slowly;
}

Plan LossController::plan(const PromptFeatures& prompt, const LoopTerms& terms, Random& random) {
  count_request(terms);
  Plan plan{.risk = by_prompt_.predict(inputs_of(prompt)) * loss_share(prompt)};
  if (terms.is_limited) {
    plan.action = Action::kSkip;
    plan.reason = Plan::Reason::kLimited;
    choose_samples(plan, terms, random);
    return plan;
  }
  prompt_threshold_.add_request(plan.risk);
  const bool is_new = new_wording_.is_new(prompt.words);
  if (terms.may_set_budget) plan.budget = lengths_.budget(kBudgetsShare * terms.max_loss);

  const double allowed = allowance(terms);
  const RiskThreshold::Cut cut = prompt_threshold_.cut(allowed);
  const double saving = ledger_.tokens_with() - ledger_.tokens_without();
  const bool passes = saving > 0 && cut.passes(plan.risk / terms.risk_discount, random.unit());
  const bool has_drafts = drafts_pay(allowed, terms);
  if (is_warming_up() || terms.fixed) {
    plan.action = terms.fixed.value_or(terms.thinks_by_default) ? Action::kThink : Action::kSkip;
    plan.reason = is_warming_up() ? Plan::Reason::kWarmingUp : Plan::Reason::kFixed;
  } else if (is_new && (passes || has_drafts)) {
    plan.reason = Plan::Reason::kNewWording;
  } else if (has_drafts) {
    plan.action = Action::kDraft;
    return plan;
  } else if (passes && terms.thought_before && saving < terms.switch_cost / kReadPerWritten) {
    plan.reason = Plan::Reason::kKeepsCache;
  } else if (passes && take_risk(prompt_threshold_.corrected(plan.risk))) {
    plan.action = Action::kSkip;
    plan.risk = prompt_threshold_.corrected(plan.risk);
  }
  choose_samples(plan, terms, random);
  return plan;
}

void LossController::judge_draft(Plan& plan, const PromptFeatures& prompt, const DraftFeatures& draft,
                                 const LoopTerms& terms, Random& random) {
  plan.risk = by_draft_.predict(inputs_of(prompt, draft)) * loss_share(prompt);
  draft_threshold_.add_request(plan.risk);
  const RiskThreshold::Cut cut = draft_threshold_.cut(allowance(terms));
  const bool passes = cut.passes(plan.risk / terms.risk_discount, random.unit());
  plan.risk = draft_threshold_.corrected(plan.risk);
  plan.action = passes && take_risk(plan.risk) ? Action::kSkip : Action::kThink;
  plan.had_draft = true;
  choose_samples(plan, terms, random);
}

void LossController::refuse_draft(Plan& plan, bool is_complete) {
  plan.action = Action::kThink;
  plan.had_draft = true;
  plan.compares = is_complete;
}

void LossController::choose_samples(Plan& plan, const LoopTerms& terms, Random& random) {
  const bool is_needed = plan.reason == Plan::Reason::kWarmingUp || plan.reason == Plan::Reason::kNewWording;
  const bool may_explore = can_explore();
  if (plan.action == Action::kSkip) {
    const double chance = is_needed ? 1 : terms.compare * (counts_.quiet_samples < kQuietSamples ? 1 : kQuietShare);
    plan.compares = random.unit() < chance;
    plan.weight = plan.compares ? 1 / chance : 0;
  } else if (plan.had_draft) {
    plan.compares = true;
  } else {
    const double allowed = allowance(terms);
    const double hope =
        std::max(prompt_threshold_.cut(allowed).share, terms.may_draft ? draft_threshold_.cut(allowed).share : 0);
    plan.compares = is_needed || (may_explore && random.unit() < std::clamp(2 * hope, kLeastExplored, kMostExplored));
    if (plan.compares) counts_.explored_tokens += ledger_.tokens_without() + terms.switch_cost / kReadPerWritten;
  }
  if (!plan.compares || plan.reason == Plan::Reason::kLimited) return;

  plan.repeats = counts_.repeats < kFirstRepeats || (may_explore && random.unit() < chance_of_repeat());
  if (!plan.repeats) return;
  ++counts_.repeats;
  counts_.explored_tokens += ledger_.tokens_with();
}

void LossController::add_served(const Plan& plan, std::optional<double> tokens, bool has_answer) {
  const bool thinks = plan.action != Action::kSkip;
  ledger_.add_request(thinks, tokens, plan.risk);
  if (!thinks || !tokens || !has_answer) return;
  const bool was_cut = plan.budget > 0 && *tokens >= static_cast<double>(plan.budget);
  if (was_cut) ledger_.add_cut_thinking();
  // One that was cut would have gone on, so it must be able to raise the budget.
  lengths_.add(was_cut ? 2 * *tokens : *tokens);
}

void LossController::add_comparison(const Plan& plan, const Comparison& comparison) {
  if (plan.action == Action::kSkip) {
    ledger_.add_sample(plan.weight, comparison.changed ? loss_share(comparison.was_judged) : 0, comparison.tokens_with);
    counts_.quiet_samples = comparison.changed ? 0 : counts_.quiet_samples + 1;
  }
  if (plan.reason == Plan::Reason::kLimited) {
    ++counts_.limited_comparisons;
    return;
  }
  // While no drafts are made, only the comparisons can tell what they would save.
  const bool stands_for_drafts = comparison.draft && !plan.had_draft && plan.reason != Plan::Reason::kNewWording;
  if (stands_for_drafts) {
    const PromptFeatures& prompt = comparison.prompt;
    draft_threshold_.add_request(by_draft_.predict(inputs_of(prompt, *comparison.draft)) * loss_share(prompt));
  }
  learn(comparison);
}

// Each model is scored on the comparison before it learns from it, so its threshold sees honest errors.
void LossController::learn(const Comparison& comparison) {
  const auto& [prompt, draft, changed, was_judged, changed_by_chance, tokens_without, tokens_with] = comparison;
  const double share = loss_share(prompt);
  const double loss = changed ? loss_share(was_judged) : 0;
  double predicted = by_prompt_.predict(inputs_of(prompt));
  prompt_threshold_.add_comparison(predicted * share, loss);
  by_prompt_.learn(inputs_of(prompt), changed);
  if (draft) {
    predicted = by_draft_.predict(inputs_of(prompt, *draft));
    draft_threshold_.add_comparison(predicted * share, loss);
    by_draft_.learn(inputs_of(prompt, *draft), changed);
    ++counts_.draft_comparisons;
  }
  new_wording_.add_comparison(prompt.words, (changed ? 1 : 0) - predicted);
  if (changed) is_judged_.learn(inputs_of(prompt), was_judged);
  if (changed_by_chance) chance_[was_judged ? 1 : 0].add(changed, *changed_by_chance);
  ledger_.add_lengths(tokens_without, tokens_with);
  ++counts_.comparisons;
}

Quality LossController::quality(const LoopTerms& terms) const {
  const Interval lost = ledger_.loss();
  // Thinking can also make an answer worse, so the net loss may be below 0.
  const double least_gain = grades_.gain().low / grades_.share();
  const double low = least_gain < 0 ? std::max(least_gain, -1.0) * lost.high : least_gain * lost.low;
  Quality quality{.is_warming_up = is_warming_up(),
                  .is_bound = loss_share(false) == 1 && loss_share(true) == 1,
                  .uses_drafts = !is_warming_up() && drafts_pay(allowance(terms), terms),
                  .requests = counts_.requests,
                  .comparisons = counts_.comparisons + counts_.limited_comparisons,
                  .grades = grades_.grades(),
                  .skipped_share = ledger_.skipped_share(),
                  .loss = {100 * low, 100 * lost.mean, 100 * lost.high},
                  .saved = ledger_.saved(),
                  .budget = terms.may_set_budget ? lengths_.budget(kBudgetsShare * terms.max_loss) : 0};
  if (is_warming_up()) return quality;
  const auto saved_at = [&](double allowed) {
    return std::max(drafts_pay(allowed, terms) ? saving_of(draft_threshold_.cut(allowed).share, 1, terms)
                                               : saving_of(prompt_threshold_.cut(allowed).share, 0, terms),
                    0.0);
  };
  quality.saved_next = saved_at(allowance(terms));
  for (const double points : {0.25, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0})
    quality.curve.push_back({points, saved_at(kAim * points / 100)});
  return quality;
}

}  // namespace reckon::reasoning
