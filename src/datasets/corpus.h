// Labelled text for training and scoring the subject model.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <filesystem>

#include "json/lines.h"

namespace reckon::datasets {

enum class Split : uint8_t { kTrain, kDev, kTest };

struct Example {
  std::string text;  // An excerpt, as the classifier reads it.
  std::string label;
  std::string source;  // Scores are reported for each.
  Split split = Split::kTrain;
  float weight = 1;      // In training; 0 for a source that is only ever scored.
  bool is_main = false;  // Of the set by which settings are chosen.
};

// What every kind of data file has in common. Rows without a `split` are divided by a hash of their text.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& path);
std::string source_of(const std::filesystem::path& file);
std::string text_of(const json::Row& row);
Split split_of(const json::Row& row, std::string_view text);

std::vector<Example> built_in_examples();

// `data` is a JSONL file, a folder of them, or a folder with intent/ and perhaps everyday/ and outcomes/ in it.
// The built-in everyday and hard prompts are added. Throws a Failure.
std::vector<Example> read_corpus(const std::string& data);

}  // namespace reckon::datasets
