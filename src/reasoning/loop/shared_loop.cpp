#include "reasoning/loop/shared_loop.h"

namespace reckon::reasoning {

Plan SharedLoop::plan(const PromptFeatures& prompt, const LoopTerms& terms, WallTime now) {
  const std::lock_guard lock(mutex_);
  ++revision_;
  last_used_ = now;
  if (history_.size() == kMostPoints) {
    for (size_t i = 1; i < kMostPoints / 2; ++i) history_[i] = history_[2 * i];
    history_.resize(kMostPoints / 2);
    between_points_ *= 2;
  }
  if (history_.empty() || now >= history_.back().time + between_points_) {
    const Quality quality = controller_.quality(terms);
    history_.push_back({now, quality.loss, quality.saved});
  }
  return controller_.plan(prompt, terms, random_);
}

std::unique_ptr<LossController> SharedLoop::copy() const {
  const std::lock_guard lock(mutex_);
  return std::make_unique<LossController>(controller_);
}

Quality SharedLoop::quality(const LoopTerms& terms) const {
  const std::lock_guard lock(mutex_);
  return controller_.quality(terms);
}

std::vector<SharedLoop::Point> SharedLoop::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

WallTime SharedLoop::last_used() const {
  const std::lock_guard lock(mutex_);
  return last_used_;
}

uint64_t SharedLoop::revision() const {
  const std::lock_guard lock(mutex_);
  return revision_;
}

void PendingGrade::set_comparison(bool thought, bool changed) {
  const std::lock_guard lock(mutex_);
  thought_ = thought;
  changed_ = changed;
  count_if_complete();
}

void PendingGrade::set_grade(bool is_correct) {
  const std::lock_guard lock(mutex_);
  if (!is_correct_) is_correct_ = is_correct;
  count_if_complete();
}

void PendingGrade::count_if_complete() {
  const std::shared_ptr<SharedLoop> loop = loop_.lock();
  if (!loop || !changed_ || !is_correct_) return;
  loop->with(
      [&](LossController& controller, Random& /*random*/) { controller.add_grade(thought_, *changed_, *is_correct_); });
  loop_.reset();
}

}  // namespace reckon::reasoning
