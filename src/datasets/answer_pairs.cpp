#include "datasets/answer_pairs.h"

#include "base/text.h"

namespace reckon::datasets {
namespace {

// Spreadsheets and scripts also write numbers as text.
std::optional<double> number_of(json::Value value) {
  return value.is_string() ? parse_number<double>(trim(value.string())) : value.number();
}

Outcome::Mode read_sample(const json::Row& row, std::string_view list) {
  const json::Value sample = row[list].at(0);
  if (!sample["correct"].is_true() && !sample["correct"].is_false())
    row.reject(concat("its first of \"", list, "\" has no grade"),
               R"(write [{"answer": "B", "correct": true, "tokens": 90}])");
  return {sample["correct"].is_true(), number_of(sample["tokens"])};
}

}  // namespace

std::vector<AnswerPair> read_answer_pairs(const std::filesystem::path& file) {
  std::vector<AnswerPair> pairs;
  if (holds_outcomes(file)) {
    for (Outcome& outcome : read_outcomes(file)) pairs.push_back({std::move(outcome)});
    return pairs;
  }
  json::for_each_row(file, [&](const json::Row& row) {
    const json::Value draft = row["drafts"].at(0);
    const json::Value again = row["thinks"].at(1);
    AnswerPair pair{
        .outcome = {.prompt = text_of(row), .off = read_sample(row, "drafts"), .on = read_sample(row, "thinks")},
        .phase = static_cast<int64_t>(std::clamp(number_of(row["phase"]).value_or(0), -1e9, 1e9)),
        .has_answers = true,
        .without = draft["answer"].string(),
        .with = row["thinks"].at(0)["answer"].string(),
        .draft_text = draft[draft["text"].is_string() ? "text" : "answer"].string(),
        .other_probability = number_of(draft["other_probability"])};
    if (again.exists()) pair.again = {again["answer"].string(), again["correct"].is_true()};
    pairs.push_back(std::move(pair));
  });
  return pairs;
}

}  // namespace reckon::datasets
