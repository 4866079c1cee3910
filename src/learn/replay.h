// What never thinking, always thinking, the paper's table and Reckon's predictor would have made of known outcomes.
#pragma once

#include "learn/evaluate.h"
#include "learn/tradeoff.h"

namespace reckon::learn {

class Replay {
 public:
  // Rows of the evaluation's split are scored and dev rows choose thresholds. With `is_live`, every row is scored.
  Replay(const Evaluation& evaluation, const std::vector<datasets::Outcome>& outcomes, bool is_live);

  [[nodiscard]] Table by_source() const;
  [[nodiscard]] Table by_subject() const;  // The paper's table.
  [[nodiscard]] std::string plot() const;  // Accuracy against tokens, as SVG.

 private:
  struct Row {
    const datasets::Outcome* outcome;
    std::string subject;
    double score;
    bool by_table;
  };
  using Filter = std::function<bool(const datasets::Outcome&)>;

  static std::vector<Point> curve(const std::vector<Row>& rows, const Filter& filter, bool by_table);

  double price_;
  bool is_live_;
  std::vector<Row> scored_;
  std::vector<Row> dev_;
};

// How many easy and how many hard prompts of everyday/ would think.
Table evaluate_everyday(const Evaluation& evaluation);

}  // namespace reckon::learn
