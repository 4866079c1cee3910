// Recorded answers to the same question without thinking and with it.
#pragma once

#include "datasets/outcomes.h"

namespace reckon::datasets {

struct AnswerPair {
  Outcome outcome;
  int64_t phase = 0;  // All rows of one phase come before those of the next.
  // The final answers, as they were parsed from the replies. Rows of outcomes have none.
  bool has_answers = false;
  std::string without{};
  std::string with{};
  std::optional<std::pair<std::string, bool>> again{};  // A second sample with thinking, and whether it is right.
  std::string draft_text{};
  std::optional<double> other_probability{};  // That the draft gave to other answers.
};

// From a file of outcomes, or of rows with "drafts" and "thinks". Throws a Failure for a bad row.
std::vector<AnswerPair> read_answer_pairs(const std::filesystem::path& file);

}  // namespace reckon::datasets
