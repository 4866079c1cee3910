#include "datasets/corpus.h"

#include <filesystem>
#include <set>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "classify/subject_model.h"
#include "json/lines.h"

namespace reckon::datasets {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltInPrompts =
#include "datasets/prompts.txt.inc"
    ;

// Chosen on dev. Everyday prompts are many and often touch a subject, so at full weight they claim exam questions.
constexpr float kWithOptionsWeight = 0.5F;
constexpr float kSideSourceWeight = 0.3F;
constexpr float kEverydayWeight = 0.15F;

// Of the recorded outcomes, the first widen training and the second show how the model does on sets it never saw.
constexpr std::string_view kTrainedOutcomes[] = {"gsm8k", "math_level5", "cruxeval"};
constexpr std::string_view kScoredOutcomes[] = {"exams", "medmcqa", "medqa", "mmlu_medical"};

}  // namespace

std::string source_of(const fs::path& file) {
  const std::string name = file.filename();
  return name.substr(0, name.find('.'));
}

std::vector<fs::path> files_in(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return fs::exists(path, ignored) ? std::vector{path} : std::vector<fs::path>{};
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(path, ignored)) {
    const std::string name = lower(entry.path().filename().string());
    const auto is_ending = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!name.starts_with('.') &&
        std::ranges::any_of(std::array{".jsonl", ".jsonl.xz", ".jsonl.gz", ".csv"}, is_ending))
      files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

std::string text_of(const json::Row& row) {
  constexpr std::string_view kNames[] = {"question", "prompt", "text"};
  for (const std::string_view name : kNames) {
    if (row[name].is_string()) return row[name].string();
  }
  // The complaint is about the column that the file has.
  const auto* present = std::ranges::find_if(kNames, [&](std::string_view name) { return row[name].exists(); });
  return row.required_string(present != std::end(kNames) ? *present : "text");
}

Split split_of(const json::Row& row, std::string_view text) {
  const std::string name = lower(trim(row["split"].string()));
  if (name == "train") return Split::kTrain;
  if (name == "dev" || name == "validation") return Split::kDev;
  if (name == "test") return Split::kTest;
  if (!name.empty()) row.reject("the split is " + quote(name), "write train, dev or test, or leave it out");
  const uint64_t tenth = hash64(classify::excerpt(text)) % 10;
  if (tenth < 7) return Split::kTrain;
  return tenth == 7 ? Split::kDev : Split::kTest;
}

namespace {

// A null category marks a row that straddles subjects. pandas saves that as an empty cell, or as NaN.
// Returns how many such rows were left out.
size_t add_labelled(const fs::path& file, float weight, std::vector<Example>& examples) {
  size_t unlabelled = 0;
  json::for_each_row(file, [&](const json::Row& row) {
    if (row["category"].exists() && !row["category"].is_string() && row.cell("category").empty()) {
      ++unlabelled;
      return;
    }
    Example example{classify::excerpt(text_of(row)), lower(trim(row.required_string("category"))), source_of(file)};
    if (example.label.empty() || example.label.find('\n') != std::string::npos) {
      row.reject("the category is empty or has several lines", "give it a short name, or null to skip the row");
    }
    example.split = split_of(row, example.text);
    example.weight = weight;
    examples.push_back(example);
    if (row["question"].is_string() && row["prompt"].is_string()) {
      example.text = classify::excerpt(row["prompt"].string());
      example.source += " with options";
      example.weight *= kWithOptionsWeight;
      examples.push_back(std::move(example));
    }
  });
  return unlabelled;
}

// These rows have no subject, but their task says which are code or maths. "" leaves a row out as too mixed.
std::string_view everyday_label(const std::string& source, const std::string& task) {
  if (source == "mbpp" || source == "humaneval" || task.ends_with("coding")) return "computer science";
  if (task == "math" || task == "hard_prompt/math") return "math";
  const bool mixed = task.starts_with("v0.1/") || task == "stem" || task == "humanities" || task == "reasoning";
  return mixed ? "" : classify::kEveryday;
}

void add_everyday(const fs::path& file, std::vector<Example>& examples) {
  json::for_each_row(file, [&](const json::Row& row) {
    const std::string label(everyday_label(source_of(file), row["task"].string()));
    if (label.empty()) return;
    const bool plain = label == classify::kEveryday;
    const std::string text = classify::excerpt(text_of(row));
    examples.push_back({text, label, plain ? "everyday: " + source_of(file) : "everyday " + label, split_of(row, text),
                        plain ? kEverydayWeight : kSideSourceWeight});
  });
}

// A subject that the data lacks is left out.
void add_built_in(std::vector<Example>& examples) {
  std::set<std::string> labels{std::string(classify::kEveryday)};
  for (const Example& example : examples) labels.insert(example.label);
  std::ranges::copy_if(built_in_examples(), std::back_inserter(examples),
                       [&](const Example& one) { return labels.contains(one.label); });
}

}  // namespace

// A line in brackets names the label of the lines under it.
std::vector<Example> built_in_examples() {
  std::vector<Example> examples;
  std::string label;
  for (const std::string_view line : split(kBuiltInPrompts, '\n')) {
    if (line.starts_with('[')) {
      label = line.substr(1, line.size() - 2);
    } else if (!line.empty() && !line.starts_with('#')) {
      examples.push_back({std::string(line), label, "built-in"});
    }
  }
  return examples;
}

std::vector<Example> read_corpus(const std::string& data) {
  std::error_code ignored;
  fs::path labelled = fs::weakly_canonical(data, ignored);
  if (fs::is_directory(labelled / "intent", ignored)) labelled /= "intent";
  const std::vector<fs::path> files = files_in(labelled);
  if (files.empty()) {
    fail(Fault::kBadInput, "cannot train on " + data, "it is neither a file nor a folder with .jsonl files",
         R"(name a file of rows like {"text": "...", "category": "math"}, or a folder of such files)");
  }

  const bool has_mmlu_pro = std::ranges::any_of(files, [](const fs::path& f) { return source_of(f) == "mmlu_pro"; });
  std::vector<Example> examples;
  size_t unlabelled = 0;
  for (const fs::path& file : files) {
    unlabelled += add_labelled(file, !has_mmlu_pro || source_of(file) == "mmlu_pro" ? 1 : kSideSourceWeight, examples);
  }
  if (unlabelled > 0 && examples.empty()) {
    fail(Fault::kBadInput, "cannot train on " + data, R"(its "category" is empty in every row)",
         "fill it in with each row's subject");
  }
  if (unlabelled > 0) log::warn(concat("rows left out because their \"category\" is empty: ", unlabelled));
  for (Example& example : examples) example.is_main = example.weight == 1;

  if (labelled.filename() == "intent") {
    for (const fs::path& file : files_in(labelled.parent_path() / "everyday")) add_everyday(file, examples);
    std::set<std::string> seen;  // One set of questions can have outcomes for several models.
    for (const fs::path& file : files_in(labelled.parent_path() / "outcomes")) {
      const std::string source = source_of(file);
      if (!seen.insert(source).second) continue;
      if (std::ranges::count(kTrainedOutcomes, source) > 0) add_labelled(file, kSideSourceWeight, examples);
      if (std::ranges::count(kScoredOutcomes, source) > 0) add_labelled(file, 0, examples);
    }
  }
  add_built_in(examples);
  return examples;
}

}  // namespace reckon::datasets
