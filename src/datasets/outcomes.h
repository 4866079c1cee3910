// How a model did on questions without thinking and with it, and prompts that are labelled easy or hard.
#pragma once

#include "datasets/corpus.h"

namespace reckon::datasets {

struct Outcome {
  struct Mode {
    bool correct = false;
    std::optional<double> tokens;
    std::optional<double> seconds;
  };

  std::string prompt;
  std::string source;   // The file's name: "<data set>.<model>".
  std::string pairing;  // "switch" if one model gave both modes; see the model card for the others.
  std::string category;
  Split split = Split::kTrain;
  Mode off;
  Mode on;

  [[nodiscard]] float gain() const { return static_cast<float>(on.correct) - static_cast<float>(off.correct); }
  [[nodiscard]] std::string data_set() const;
};

// Of a file, or of a folder's files, or of its outcomes/. These throw a Failure for a bad row.
std::vector<Outcome> read_outcomes(const std::filesystem::path& data);
bool holds_outcomes(const std::filesystem::path& data);
Outcome read_outcome(const json::Row& row, char decimal_mark = '\0');
std::string format_outcome(const Outcome& outcome, std::string_view model);

// Model-labelled, by the prompt's source and task.
struct Labelled {
  std::string prompt;
  std::string source;
  Split split = Split::kTrain;
  bool is_hard = false;
  bool is_foreign = false;  // From a folder of other languages.
};

std::vector<Labelled> read_everyday(const std::filesystem::path& data);
std::vector<Labelled> built_in_prompts();

}  // namespace reckon::datasets
