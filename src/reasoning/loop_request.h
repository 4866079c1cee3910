// One request's part in the reasoning loop: its plan, and what the loop learns from its replies.
#pragma once

#include "reasoning/memory.h"

namespace reckon::reasoning {

// The level at which the loop lets a model think: `medium` if it has that effort, and otherwise its highest.
size_t thinking_level(const config::Family& family);

class LoopRequest {
 public:
  LoopRequest(std::shared_ptr<SharedLoop> loop, PromptFeatures prompt, const LoopTerms& terms, const Plan& plan);

  [[nodiscard]] const std::string& model() const { return loop_->identity().model; }
  [[nodiscard]] const LoopTerms& terms() const { return terms_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] bool plans_to_think() const { return plan_.action == Plan::Action::kThink; }
  [[nodiscard]] const std::shared_ptr<PendingGrade>& grade() const { return grade_; }

  // Settles the plan. `draft` is null if the call failed.
  void judge_draft(const api::ReplyContent* draft);
  // `tokens` are the output of the mode that was planned, if that is known.
  void add_served(std::optional<double> tokens, bool has_answer) const;
  void add_extra_tokens(std::optional<double> tokens) const;
  // It fills in the prompt. `served_thinking` differs from the plan only in shadow mode.
  void add_comparison(Comparison comparison, bool served_thinking, ComparisonOutbox& others) const;

 private:
  std::shared_ptr<SharedLoop> loop_;
  PromptFeatures prompt_;
  LoopTerms terms_;
  Plan plan_;
  std::shared_ptr<PendingGrade> grade_;
};

}  // namespace reckon::reasoning
