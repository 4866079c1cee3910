#include "reasoning/loop/discount.h"

#include "reasoning/loop/interval.h"

namespace reckon::reasoning {
namespace {

constexpr double kOneSided95 = 1.645;
// A few samples must not be able to switch thinking off for everything.
constexpr double kLeastShare = 0.02;
constexpr double kLeastGradedShare = 0.1;
constexpr double kFewestGrades = 20;
// Below this, the grades are taken to be complaints only, and not a fair sample.
constexpr double kLeastCorrect = 0.1;

}  // namespace

void ChanceDiscount::add(bool changed, bool changed_by_chance) {
  ++samples_;
  changed_ += changed ? 1 : 0;
  by_chance_ += changed_by_chance ? 1 : 0;
  only_one_ += changed != changed_by_chance ? 1 : 0;
}

void ChanceDiscount::fade(double factor) {
  for (double* count : {&samples_, &changed_, &by_chance_, &only_one_}) *count *= factor;
}

double ChanceDiscount::share() const {
  if (changed_ < 1) return 1;
  const double excess = changed_ - by_chance_;
  const double margin = kOneSided95 * std::sqrt(std::max(only_one_ - excess * excess / samples_, 0.0) + 1) + 1;
  return std::clamp((std::max(excess, 0.0) + margin) / changed_, kLeastShare, 1.0);
}

void GradeDiscount::add(bool thought, bool changed, bool is_correct) {
  Grades& of_changed = thought ? with_ : without_;
  Grades& grades = changed ? of_changed : unchanged_;
  ++grades.count;
  grades.correct += is_correct ? 1 : 0;
}

void GradeDiscount::fade(double factor) {
  for (Grades* grades : {&unchanged_, &with_, &without_}) *grades = {grades->count * factor, grades->correct * factor};
}

// Of two answers that differ, at most one is right. The gain is how often it is the one with thinking, less how often
// it is the other.
GradeDiscount::Range GradeDiscount::gain() const {
  const double correct = unchanged_.correct + with_.correct + without_.correct;
  if (grades() < kFewestGrades || correct < kLeastCorrect * grades()) return {-1, 1};
  const Interval with = proportion(with_.correct, with_.count, kOneSided95);
  const Interval without = proportion(without_.correct, without_.count, kOneSided95);
  return {with.low - std::min(without.high, 1 - with.low), std::min(with.high, 1 - without.low) - without.low};
}

double GradeDiscount::share() const { return std::max(gain().high, kLeastGradedShare); }

}  // namespace reckon::reasoning
