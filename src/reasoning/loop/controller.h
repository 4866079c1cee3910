// The reasoning loop for one tenant on one model: it saves as much thinking as `max_loss` allows. docs/quality.md
// explains the method. It reads no clock and takes no lock, so `reckon eval --online` runs it as the router does.
#pragma once

#include "base/hash.h"
#include "reasoning/loop/discount.h"
#include "reasoning/loop/features.h"
#include "reasoning/loop/ledger.h"
#include "reasoning/loop/new_wording.h"
#include "reasoning/loop/probit.h"
#include "reasoning/loop/thinking_lengths.h"
#include "reasoning/loop/threshold.h"

namespace reckon::reasoning {

// A replica reads about this many prompt tokens for the price of writing one.
constexpr double kReadPerWritten = 10;

// What the configuration and the request allow.
struct LoopTerms {
  double max_loss = 0.01;  // As a share of the requests.
  double compare = 0.05;
  bool thinks_by_default = true;
  bool may_draft = false;
  bool may_set_budget = false;
  // Prompt tokens that a replica has to read again when the switch changes, as it does at the head of a template.
  double switch_cost = 0;
  bool thought_before = false;  // In this conversation's last turn.
  // Whether it thinks, where that is settled already, as within a tool loop. It is still counted and sampled.
  std::optional<bool> fixed{};
  // Its output limit leaves no room to think. What such requests lose is measured, but says nothing of the others.
  bool is_limited = false;
  // It skips thinking at this many times the usual risk. What it loses counts in full, so that others make up for it.
  double risk_discount = 1;
};

// What to do with one request.
struct Plan {
  enum class Action : uint8_t { kThink, kSkip, kDraft };
  enum class Reason : uint8_t { kWarmingUp, kRisk, kNewWording, kKeepsCache, kFixed, kLimited };

  Action action = Action::kThink;
  Reason reason = Reason::kRisk;
  double risk = 0;
  bool had_draft = false;
  bool compares = false;  // It is also to be asked the other way, unless a draft has done that.
  bool repeats = false;   // And once more with thinking, to see how often answers differ by chance.
  double weight = 0;      // If it skips and is compared: the inverse of the chance of that.
  size_t budget = 0;      // For its thinking, if there is one.
};

// One request's answers with and without thinking.
struct Comparison {
  PromptFeatures prompt;
  std::optional<DraftFeatures> draft;  // If the answer without thinking was asked for as a draft is.
  bool changed = false;
  bool was_judged = false;
  std::optional<bool> changed_by_chance{};
  double tokens_without = 0;
  double tokens_with = 0;
};

struct Quality {
  struct Option {
    double max_loss;  // In points.
    double saved;
  };

  bool is_warming_up = true;
  bool is_bound = true;  // Nothing was discounted for chance or by grades.
  bool uses_drafts = false;
  uint64_t requests = 0;
  uint64_t comparisons = 0;
  double grades = 0;
  double skipped_share = 0;
  Interval loss;  // In points.
  Interval saved;
  size_t budget = 0;
  double saved_next = 0;  // What this bound would save from now on, and what others would.
  std::vector<Option> curve{};
};

class LossController {
 public:
  LossController();

  // For each request: plan(), then judge_draft() if that asked for one, and add_served() once it has been answered.
  Plan plan(const PromptFeatures& prompt, const LoopTerms& terms, Random& random);
  void judge_draft(Plan& plan, const PromptFeatures& prompt, const DraftFeatures& draft, const LoopTerms& terms,
                   Random& random);
  // For a draft that has no answer to judge. It makes a comparison only if it came to its end.
  static void refuse_draft(Plan& plan, bool is_complete);
  // `tokens` are the output of the mode that was planned, if that is known.
  void add_served(const Plan& plan, std::optional<double> tokens, bool has_answer);
  // For every call beyond the one that answered. One that was stopped unseen counts as a whole reply with thinking.
  void add_extra_tokens(std::optional<double> tokens) {
    ledger_.add_extra_tokens(tokens.value_or(ledger_.tokens_with()));
  }

  void add_comparison(const Plan& plan, const Comparison& comparison);
  // Only learns from it. That is all that another router's comparison is good for.
  void learn(const Comparison& comparison);
  void add_grade(bool thought, bool changed, bool is_correct) { grades_.add(thought, changed, is_correct); }

  [[nodiscard]] Quality quality(const LoopTerms& terms) const;

  // Calls visit(name, part) for all that it has learnt. The parts' bytes are stored, so a change to any of their
  // members needs a new version of the format in learned_file.cpp.
  template <class Visit>
  void for_each_part(const Visit& visit) {
    visit("by_prompt", by_prompt_);
    visit("by_draft", by_draft_);
    visit("is_judged", is_judged_);
    visit("prompt_threshold", prompt_threshold_);
    visit("draft_threshold", draft_threshold_);
    visit("new_wording", new_wording_);
    visit("chance", chance_);
    visit("grades", grades_);
    visit("ledger", ledger_);
    visit("lengths", lengths_);
    visit("counts", counts_);
  }

 private:
  struct Counts {
    uint64_t requests = 0;
    uint64_t comparisons = 0;
    uint64_t limited_comparisons = 0;
    uint64_t draft_comparisons = 0;
    uint64_t quiet_samples = 0;
    uint64_t repeats = 0;
    double explored_tokens = 0;  // What the comparisons that only teach were expected to take.
    double recent_risk = 0;
  };

  [[nodiscard]] bool is_warming_up() const;
  [[nodiscard]] double allowance(const LoopTerms& terms) const;
  [[nodiscard]] double loss_share(bool was_judged) const {
    return chance_[was_judged ? 1 : 0].share() * grades_.share();
  }
  [[nodiscard]] double loss_share(const PromptFeatures& prompt) const;
  [[nodiscard]] double saving_of(double skipped, double drafted, const LoopTerms& terms) const;
  [[nodiscard]] bool drafts_pay(double allowed, const LoopTerms& terms) const;
  [[nodiscard]] bool can_explore() const;
  [[nodiscard]] bool changes_mostly_by_chance() const;
  [[nodiscard]] double chance_of_repeat() const;
  void choose_samples(Plan& plan, const LoopTerms& terms, Random& random);
  bool take_risk(double risk);
  void count_request(const LoopTerms& terms);

  OnlineProbit by_prompt_;  // The chance that thinking changes the answer.
  OnlineProbit by_draft_;
  OnlineProbit is_judged_;  // The chance that a change is one of free text.
  RiskThreshold prompt_threshold_;
  RiskThreshold draft_threshold_;
  NewWording new_wording_;
  std::array<ChanceDiscount, 2> chance_;  // For answers that are compared directly, and for judged ones.
  GradeDiscount grades_;
  Ledger ledger_;
  ThinkingLengths lengths_;
  Counts counts_;
};

}  // namespace reckon::reasoning
