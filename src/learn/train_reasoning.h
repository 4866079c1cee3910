// Fits the heads that predict thinking's gain and cost.
#pragma once

#include <map>

#include "classify/reasoning_model.h"
#include "datasets/outcomes.h"
#include "encoder/encoder.h"
#include "learn/table.h"

namespace reckon::learn {

struct TrainingContext {
  const classify::SubjectModel& subjects;
  const encoder::Encoder& encoder;
  size_t threads;
};

struct TrainedReasoning {
  classify::ReasoningModel model;
  Table report;
};

// From many models' outcomes and labelled everyday prompts. The encoder's heads learn from `most_encoded` prompts of
// each data set. The report has each data set's gain area when it is left out of training.
TrainedReasoning train_reasoning(const TrainingContext& context, const std::vector<datasets::Outcome>& outcomes,
                                 std::vector<datasets::Labelled> prompts, size_t most_encoded, bool leave_out);

struct Adapted {
  classify::ReasoningModel model;
  Table report;
  bool is_worse = false;  // Than `current`, on the rows that it did not learn from.
};

// Moves `base` towards one model's outcomes. Throws a Failure if they are too few.
Adapted adapt_reasoning(const TrainingContext& context, const std::vector<datasets::Outcome>& outcomes,
                        const classify::ReasoningModel& base, const classify::ReasoningModel& current);

}  // namespace reckon::learn
