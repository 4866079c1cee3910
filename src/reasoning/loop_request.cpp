#include "reasoning/loop_request.h"

#include "reasoning/answers.h"

namespace reckon::reasoning {

size_t thinking_level(const config::Family& family) {
  for (size_t level = 1; level < family.top_level(); ++level) {
    if (family.label(level) == "medium") return level;
  }
  return family.top_level();
}

LoopRequest::LoopRequest(std::shared_ptr<SharedLoop> loop, PromptFeatures prompt, const LoopTerms& terms,
                         const Plan& plan)
    : loop_(std::move(loop)), prompt_(std::move(prompt)), terms_(terms), plan_(plan) {
  if (plan.compares || plan.action == Plan::Action::kDraft) grade_ = std::make_shared<PendingGrade>(loop_);
}

void LoopRequest::judge_draft(const api::ReplyContent* draft) {
  if (draft == nullptr || !has_answer(*draft)) return LossController::refuse_draft(plan_, draft != nullptr);
  const DraftFeatures features = DraftFeatures::of(*draft);
  loop_->with([&](LossController& controller, Random& random) {
    controller.judge_draft(plan_, prompt_, features, terms_, random);
  });
}

void LoopRequest::add_served(std::optional<double> tokens, bool has_answer) const {
  loop_->with(
      [&](LossController& controller, Random& /*random*/) { controller.add_served(plan_, tokens, has_answer); });
}

void LoopRequest::add_extra_tokens(std::optional<double> tokens) const {
  loop_->with([&](LossController& controller, Random& /*random*/) { controller.add_extra_tokens(tokens); });
}

void LoopRequest::add_comparison(Comparison comparison, bool served_thinking, ComparisonOutbox& others) const {
  comparison.prompt = prompt_;
  loop_->with([&](LossController& controller, Random& /*random*/) { controller.add_comparison(plan_, comparison); });
  grade_->set_comparison(served_thinking, comparison.changed);
  if (!terms_.is_limited) others.post({loop_->identity(), std::chrono::system_clock::now(), std::move(comparison)});
}

}  // namespace reckon::reasoning
