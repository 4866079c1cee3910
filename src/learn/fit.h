// The two learners. Given the same rows they give the same bytes, with any number of threads.
#pragma once

#include <span>

#include "classify/subject_model.h"

namespace reckon::learn {

struct TrainingRow {
  std::string_view text;
  std::span<const float> embedding;
  size_t label;
  float weight;
};

// One linear support vector machine per label. The scores are margins, not yet log-odds.
classify::Screen fit_screen(std::span<const TrainingRow> rows, size_t labels, size_t threads);

classify::Head fit_head(std::span<const TrainingRow> rows, size_t labels);

}  // namespace reckon::learn
