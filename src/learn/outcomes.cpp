#include "learn/outcomes.h"

#include <re2/re2.h>

#include <cmath>

#include "base/hash.h"
#include "json/writer.h"

namespace reckon::learn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kBuiltIn =
#include "learn/reasoning_prompts.txt.inc"
    ;
constexpr int kFormatVersion = 1;
constexpr size_t kFillsPerTemplate = 6;

// As {"modes": {"off": {"correct": ...}}}, or as a column off_correct.
Outcome::Mode read_mode(const json::Row& row, const std::string& mode) {
  const auto field = [&](const std::string& name) {
    return row["modes"].exists() ? row.inner("modes").inner(mode)[name] : row[concat(mode, "_", name)];
  };
  const auto text = [&](const std::string& name) {
    const json::Value value = field(name);
    return value.is_set() ? lower(value.is_string() ? value.string() : value.raw()) : "";
  };
  const auto count = [&](const std::string& name) -> std::optional<double> {
    std::string digits = text(name);
    if (digits.empty()) return std::nullopt;
    static const RE2 thousands(R"([1-9]\d{0,2}(?:[,.' \x{a0}\x{202f}]\d{3})+)");
    if (name == "tokens" && field(name).is_string() && RE2::FullMatch(digits, thousands))
      std::erase_if(digits, [](char c) { return !is_digit(c); });
    std::ranges::replace(digits, ',', '.');
    const auto number = parse_number<double>(digits);
    if (!number || !std::isfinite(*number))
      row.reject(concat("its ", mode, " ", name, " is ", quote(digits)), "write a number, or leave it out");
    return *number >= 0 ? number : std::nullopt;  // Some sources' counts are differences that came out below zero.
  };
  const std::string correct = text("correct");
  const bool is_right = correct == "true" || correct == "1" || correct == "yes";
  if (!is_right && correct != "false" && correct != "0" && correct != "no") {
    row.reject(concat("it does not say whether the answer with thinking ", mode, " was correct"),
               concat("give true or false, in modes.", mode, ".correct or a column ", mode, "_correct"));
  }
  return {is_right, count("tokens"), count("seconds")};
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

Outcome read_outcome(const json::Row& row) {
  if (row["version"].integer() > kFormatVersion) row.reject("a newer Reckon wrote it", "upgrade Reckon");
  Outcome outcome{.prompt = text_of(row),
                  .pairing = row["pairing"].string(),
                  .category = row["category"].string(),
                  .off = read_mode(row, "off"),
                  .on = read_mode(row, "on")};
  outcome.split = split_of(row, outcome.prompt);
  return outcome;
}

std::vector<Outcome> read_outcomes(const fs::path& data) {
  std::vector<Outcome> outcomes;
  for (const fs::path& file : files_in(outcomes_in(data))) {
    const std::string name = file.filename();
    json::for_each_row(file, [&](const json::Row& row) {
      outcomes.push_back(read_outcome(row));
      outcomes.back().source = name.substr(0, std::min(name.rfind(".jsonl"), name.rfind('.')));
    });
  }
  return outcomes;
}

bool holds_outcomes(const fs::path& data) {
  const std::vector<fs::path> files = files_in(outcomes_in(data));
  bool found = false;
  if (!files.empty())
    json::for_each_row(
        files[0], [&](const json::Row& row) { found = found || row["modes"].exists() || row["on_correct"].exists(); });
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

}  // namespace reckon::learn
