#include "reasoning/loop/ledger.h"

namespace reckon::reasoning {
namespace {

// The mean of the loss starts from what was predicted, which counts as this many changed answers.
constexpr double kPriorChangedAnswers = 2;
// A small sample's mean length is drawn towards that of all requests, as if by this many of them.
constexpr double kPriorLengths = 2;

}  // namespace

void Ledger::WeightedSample::add(double value, double its_weight) {
  weight += its_weight;
  squared_weight += its_weight * its_weight;
  sum += its_weight * value;
  squares += its_weight * value * value;
}

void Ledger::WeightedSample::fade(double factor) {
  *this = {weight * factor, squared_weight * factor * factor, sum * factor, squares * factor};
}

void Ledger::add_request(bool thinks, std::optional<double> tokens, double risk) {
  ++(thinks ? thought_ : skipped_);
  if (!thinks) predicted_ += risk;
  if (tokens) (thinks ? of_thought_ : of_skipped_).add(*tokens);
}

void Ledger::add_lengths(double without_thinking, double with_thinking) {
  all_without_.add(without_thinking);
  all_with_.add(with_thinking);
}

void Ledger::add_sample(double weight, double loss, double with_thinking) {
  sampled_loss_.add(loss, weight);
  sampled_with_.add(with_thinking, weight);
}

void Ledger::fade(double factor) {
  for (double* count : {&thought_, &skipped_, &cut_, &predicted_, &extra_}) *count *= factor;
  for (WeightedSample* sample : {&of_thought_, &of_skipped_, &all_without_, &all_with_, &sampled_loss_, &sampled_with_})
    sample->fade(factor);
}

Interval Ledger::loss() const {
  if (requests() == 0) return {};
  const double size = sampled_loss_.size();
  const double changed = sampled_loss_.mean() * size;
  const Interval rate = proportion(changed, size);
  const double predicted = std::clamp(predicted_ / std::max(skipped_, 1.0), 1e-4, 1.0);
  const double mean = (changed + kPriorChangedAnswers) / (size + kPriorChangedAnswers / predicted);
  const auto of_all = [&](double share) { return (share * skipped_ + cut_) / requests(); };
  return {rate.low * skipped_share(), of_all(std::clamp(mean, rate.low, rate.high)), of_all(rate.high)};
}

Interval Ledger::unspent() const {
  const double size = sampled_with_.size();
  const double mean = (sampled_with_.mean() * size + tokens_with() * kPriorLengths) / (size + kPriorLengths);
  const double gap = sampled_with_.mean(0) - tokens_with();
  const double variance = std::max(sampled_with_.variance(), all_with_.variance());
  // The prior's pull is an error too, and a small sample's spread is itself uncertain.
  const double margin = (kZ95 + 2 / (size + 1)) * std::sqrt(variance / (size + 1)) +
                        std::abs(gap) * kPriorLengths / (size + kPriorLengths);
  return {std::max(mean - margin, 0.0), mean, mean + margin};
}

double Ledger::baseline_tokens() const { return spent_with() + skipped_ * unspent().mean; }

double Ledger::gross_saving() const { return skipped_ * (unspent().mean - spent_without()); }

Interval Ledger::saved() const {
  const double spent = spent_with() + skipped_ * spent_without() + extra_;
  const auto saved_if = [&](double each) {
    const double baseline = spent_with() + skipped_ * each;
    return baseline > 0 ? 1 - spent / baseline : 0;
  };
  const Interval each = unspent();
  const double mean = saved_if(each.mean);
  return {std::min(saved_if(each.low), mean), mean, saved_if(each.high)};
}

}  // namespace reckon::reasoning
