#include "datasets/outcomes.h"

#include <re2/re2.h>

#include <cmath>
#include <set>

#include "base/hash.h"
#include "json/writer.h"

namespace reckon::datasets {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltIn =
#include "datasets/reasoning_prompts.txt.inc"
    ;
constexpr int kFormatVersion = 1;
constexpr size_t kFillsPerTemplate = 6;

// One of a mode's values, and the row or inner row that has it.
struct Field {
  json::Row row;
  std::string name;
};

// As {"modes": {"off": {"correct": ...}}}, as the column modes.off.correct that pandas makes of it, or as off_correct.
Field field_of(const json::Row& row, std::string_view mode, std::string_view name) {
  if (row["modes"].is_set()) return {row.inner("modes").inner(mode), std::string(name)};
  const std::string flattened = concat("modes.", mode, ".", name);
  return {row, row[flattened].exists() ? flattened : concat(mode, "_", name)};
}

bool has_thousands(std::string_view digits) {
  static const RE2 thousands(R"([1-9]\d{0,2}(?:[,.' \x{a0}\x{202f}]\d{3})+)");
  return RE2::FullMatch(digits, thousands);
}

// "120.000" is 120 if a program wrote three decimals, and 120,000 if a spreadsheet grouped thousands. The other counts
// tell which: one has a mark that cannot be for thousands, or all end in three zeros. 0 if they have no decimals.
char decimal_mark_of(const fs::path& file) {
  char certain = 0;
  std::set<std::string> endings;
  json::for_each_row(file, [&](const json::Row& row) {
    for (const std::string_view mode : {"off", "on"}) {
      const Field field = field_of(row, mode, "tokens");
      const std::string digits = field.row.cell(field.name);
      if (digits.empty() || !is_digit(digits.back())) continue;
      const size_t mark = digits.find_last_of(".,");
      if (mark != std::string::npos && !has_thousands(digits)) certain = digits[mark];
      if (endings.size() < 2) endings.insert(mark != std::string::npos ? digits.substr(mark) : "");
    }
  });
  const bool are_all_round = endings.size() == 1 && endings.begin()->ends_with("000");
  return certain == 0 && are_all_round ? endings.begin()->front() : certain;
}

std::optional<double> read_amount(const json::Row& row, std::string_view mode, std::string_view name,
                                  char decimal_mark) {
  constexpr std::string_view kUnknown[] = {"", "nan", "na", "n/a", "<na>", "#n/a", "null", "none"};
  const Field field = field_of(row, mode, name);
  const std::string written = field.row.cell(field.name);
  if (std::ranges::count(kUnknown, lower(written)) > 0) return std::nullopt;
  const size_t mark = std::min(written.rfind(decimal_mark), written.size());
  std::string digits = written.substr(0, mark);
  if (name == "tokens" && field.row[field.name].is_string() && has_thousands(digits))
    std::erase_if(digits, [](char c) { return !is_digit(c); });
  digits += written.substr(mark);
  std::ranges::replace(digits, ',', '.');
  const auto number = parse_number<double>(digits);
  if (!number || !std::isfinite(*number))
    row.reject(concat("its ", mode, " ", name, " is ", quote(written)), "write a number, or leave it out");
  return *number >= 0 ? number : std::nullopt;  // Some sources' counts are differences that came out below zero.
}

Outcome::Mode read_mode(const json::Row& row, std::string_view mode, char decimal_mark) {
  const Field grade = field_of(row, mode, "correct");
  const std::optional<bool> correct = grade.row.flag(grade.name);
  if (!correct) grade.row.reject_missing(grade.name, concat("true or false, for the answer with thinking ", mode));
  return {*correct, read_amount(row, mode, "tokens", decimal_mark), read_amount(row, mode, "seconds", decimal_mark)};
}

fs::path outcomes_in(const fs::path& data) {
  std::error_code ignored;
  return fs::is_directory(data / "outcomes", ignored) ? data / "outcomes" : data;
}

// Nothing for a task that mixes both.
std::optional<bool> is_hard(const std::string& source, const std::string& task) {
  if (source == "humaneval" || task.ends_with("coding") || task.ends_with("math") || task == "reasoning")
    return source != "vicuna";
  if (source == "mbpp" || task.starts_with("v0.1/") || task == "stem" || task == "fermi" || task == "extraction")
    return std::nullopt;
  return false;
}

// {a|b} is either, and # a number.
std::string fill(std::string_view line, Random& random) {
  std::string text;
  for (size_t at = 0; at < line.size(); ++at) {
    const size_t close = line.find('}', at);
    if (line[at] == '{' && line.find('|', at) < close && close != std::string_view::npos) {
      const std::vector<std::string_view> choices = split(line.substr(at + 1, close - at - 1), '|');
      text += fill(choices[random.below(choices.size())], random);
      at = close;
    } else if (line[at] == '#') {
      append(text, 2 + random.below(random.below(3) == 0 ? 400 : 30));
    } else {
      text += line[at] == '~' ? '\n' : line[at];
    }
  }
  return text;
}

}  // namespace

std::string Outcome::data_set() const {
  return source.starts_with("mmlu_pro") ? "mmlu_pro" : source.substr(0, source.find('.'));
}

Outcome read_outcome(const json::Row& row, char decimal_mark) {
  if (json::whole_number(row.cell("version")) > kFormatVersion) row.reject("a newer Reckon wrote it", "upgrade Reckon");
  Outcome outcome{.prompt = text_of(row),
                  .pairing = row["pairing"].string(),
                  .category = row["category"].string(),
                  .off = read_mode(row, "off", decimal_mark),
                  .on = read_mode(row, "on", decimal_mark)};
  outcome.split = split_of(row, outcome.prompt);
  return outcome;
}

std::vector<Outcome> read_outcomes(const fs::path& data) {
  std::vector<Outcome> outcomes;
  for (const fs::path& file : files_in(outcomes_in(data))) {
    const std::string name = file.filename();
    const char decimal_mark = json::is_table(file) ? decimal_mark_of(file) : '\0';
    json::for_each_row(file, [&](const json::Row& row) {
      outcomes.push_back(read_outcome(row, decimal_mark));
      outcomes.back().source = name.substr(0, std::min(name.rfind(".jsonl"), name.rfind('.')));
    });
  }
  return outcomes;
}

bool holds_outcomes(const fs::path& data) {
  const std::vector<fs::path> files = files_in(outcomes_in(data));
  bool found = false;
  if (files.empty()) return false;
  // Either grade will do, so that a file that lacks the other is told so.
  json::for_each_row(files[0], [&](const json::Row& row) {
    for (const std::string_view name : {"modes", "off_correct", "on_correct", "modes.off.correct", "modes.on.correct"})
      found = found || row[name].exists();
  });
  return found;
}

std::string format_outcome(const Outcome& outcome, std::string_view model) {
  json::Writer out;
  out.begin_object()
      .field("version", kFormatVersion)
      .field("prompt", outcome.prompt)
      .field("model", model)
      .field("pairing", outcome.pairing);
  if (!outcome.category.empty()) out.field("category", outcome.category);
  constexpr std::string_view kSplits[] = {"train", "dev", "test"};
  out.field("split", kSplits[static_cast<size_t>(outcome.split)]).key("modes").begin_object();
  for (const auto& [name, mode] : {std::pair{"off", outcome.off}, {"on", outcome.on}}) {
    out.key(name).begin_object().field("correct", mode.correct).field("tokens", mode.tokens.value_or(NAN));
    out.field("seconds", mode.seconds.value_or(NAN)).end_object();
  }
  return out.end_object().end_object().take() + "\n";
}

std::vector<Labelled> read_everyday(const fs::path& data) {
  std::vector<Labelled> prompts;
  for (const fs::path& file : files_in(data / "everyday")) {
    json::for_each_row(file, [&](const json::Row& row) {
      const std::string text = text_of(row);
      if (const auto hard = is_hard(source_of(file), row["task"].string()))
        prompts.push_back({text, source_of(file), split_of(row, text), *hard});
    });
  }
  for (const fs::path& file : files_in(data / "languages")) {
    json::for_each_row(file, [&](const json::Row& row) {
      const std::string text = text_of(row);
      if (row["difficulty"].is_string())
        prompts.push_back({text, source_of(file), split_of(row, text), row["difficulty"].equals("hard"), true});
    });
  }
  return prompts;
}

std::vector<Labelled> built_in_prompts() {
  std::vector<Labelled> prompts;
  for (const Example& example : built_in_examples()) {
    if (example.label == "everyday") prompts.push_back({example.text, "built-in"});
  }
  Random random(0);
  bool hard = false;
  for (const std::string_view line : split(kBuiltIn, '\n')) {
    if (line.starts_with('[')) hard = line == "[hard]";
    if (line.empty() || line.starts_with('[') || line.starts_with("# ")) continue;
    const size_t fills = line.find_first_of("#|") != std::string_view::npos ? kFillsPerTemplate : 1;
    for (size_t i = 0; i < fills; ++i) prompts.push_back({fill(line, random), "built-in", Split::kTrain, hard});
  }
  return prompts;
}

}  // namespace reckon::datasets
