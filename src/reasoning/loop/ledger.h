// What the loop has lost and saved against always thinking, with 95% intervals. It rests on the random sample of the
// requests that were served without thinking, and not on the model that chose them.
#pragma once

#include <optional>

#include "reasoning/loop/interval.h"

namespace reckon::reasoning {

class Ledger {
 public:
  // Values that were drawn with unequal chances. Each one's weight is the inverse of its chance.
  struct WeightedSample {
    double weight = 0;
    double squared_weight = 0;
    double sum = 0;
    double squares = 0;

    void add(double value, double its_weight = 1);
    void fade(double factor);
    [[nodiscard]] double size() const {
      return weight > 0 ? weight * weight / squared_weight : 0;
    }  // The effective one.
    [[nodiscard]] double mean(double if_empty = 0) const { return weight > 0 ? sum / weight : if_empty; }
    [[nodiscard]] double variance() const { return weight > 0 ? std::max(squares / weight - mean() * mean(), 0.0) : 0; }
  };

  // `tokens` are the output of the mode that was chosen, if that is known. `risk` is the predicted loss.
  void add_request(bool thinks, std::optional<double> tokens, double risk);
  void add_cut_thinking() { ++cut_; }  // Its answer may be worse, so it counts as lost.
  void add_extra_tokens(double tokens) { extra_ += tokens; }
  // For any request that was asked both ways.
  void add_lengths(double without_thinking, double with_thinking);
  // For one of the sample. `loss` is from 0 to 1.
  void add_sample(double weight, double loss, double with_thinking);
  void fade(double factor);

  [[nodiscard]] double requests() const { return thought_ + skipped_; }
  [[nodiscard]] double skipped_share() const { return skipped_ / std::max(requests(), 1.0); }
  [[nodiscard]] double tokens_without() const { return all_without_.mean(); }
  [[nodiscard]] double tokens_with() const { return all_with_.mean(of_thought_.mean()); }
  [[nodiscard]] double baseline_tokens() const;
  [[nodiscard]] double gross_saving() const;  // In tokens.

  [[nodiscard]] Interval loss() const;   // The share of the requests whose answer thinking would have changed.
  [[nodiscard]] Interval saved() const;  // A share of the tokens, net of every extra call.

 private:
  [[nodiscard]] Interval unspent() const;  // What thinking would have taken, for each request that did not.
  [[nodiscard]] double spent_without() const { return of_skipped_.mean(tokens_without()); }
  [[nodiscard]] double spent_with() const { return thought_ * of_thought_.mean(tokens_with()); }

  double thought_ = 0;
  double skipped_ = 0;
  double cut_ = 0;
  double predicted_ = 0;
  double extra_ = 0;
  WeightedSample of_thought_;  // Tokens.
  WeightedSample of_skipped_;
  WeightedSample all_without_;
  WeightedSample all_with_;
  WeightedSample sampled_loss_;
  WeightedSample sampled_with_;
};

}  // namespace reckon::reasoning
