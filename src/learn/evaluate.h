// Scores the models on labelled data, through the code that serves them. Each throws a Failure for a bad row.
#pragma once

#include "analysis/analysis.h"
#include "datasets/corpus.h"
#include "learn/table.h"

namespace reckon::learn {

struct Evaluation {
  const config::Config& config;
  const analysis::Models& models;
  std::filesystem::path data;
  datasets::Split split;
  size_t most_rows;  // Of each source, evenly spread.
};

Table evaluate_subject(const Evaluation& evaluation);    // On intent/.
Table evaluate_pii(const Evaluation& evaluation);        // On pii/.
Table evaluate_injection(const Evaluation& evaluation);  // On injection/ and everyday/.

}  // namespace reckon::learn
