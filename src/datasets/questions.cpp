#include "datasets/questions.h"

#include <re2/re2.h>

#include <cmath>
#include <map>

#include "base/text.h"
#include "classify/normalize.h"

namespace reckon::datasets {
namespace {

std::string last_match(std::string_view text, const RE2& pattern) {
  re2::StringPiece rest(text);
  std::string last;
  for (std::string found; RE2::FindAndConsume(&rest, pattern, &found);) last = found;
  return last;
}

std::optional<double> number_in(std::string text) {
  static const RE2 decimal_comma(R"(-?\d+,(?:\d{1,2}|\d{4,}))");
  if (RE2::FullMatch(text, decimal_comma)) std::ranges::replace(text, ',', '.');
  std::erase_if(text, [](char c) { return c == ',' || c == '$' || c == '%'; });
  const size_t slash = text.find('/');
  const auto top = parse_number<double>(text.substr(0, slash));
  const auto bottom = slash == std::string::npos ? 1 : parse_number<double>(text.substr(slash + 1));
  return top && bottom && *bottom != 0 ? std::optional(*top / *bottom) : std::nullopt;
}

// Spreadsheets group thousands with spaces or apostrophes, and East Asian keyboards type full-width digits.
std::string with_plain_digits(const std::string& answer) {
  static const RE2 grouped(R"(-?\d{1,3}(?:[' \x{a0}\x{202f}]\d{3})+(?:[.,]\d+)?)");
  static const RE2 separator(R"([' \x{a0}\x{202f}])");
  std::string plain = classify::normalize(answer).text;
  if (RE2::FullMatch(plain, grouped)) RE2::GlobalReplace(&plain, separator, "");
  return number_in(plain) ? plain : answer;
}

// In a file whose decimals have commas, "1.250" is a whole number.
void drop_thousands_dots(std::vector<Question>& questions) {
  static const RE2 decimal_comma(R"(-?[\d.]+,(?:\d{1,2}|\d{4,}))");
  static const RE2 dotted(R"(-?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)");
  if (std::ranges::none_of(questions, [](const Question& q) { return RE2::FullMatch(q.answer, decimal_comma); }))
    return;
  for (Question& question : questions) {
    if (RE2::FullMatch(question.answer, dotted)) std::erase(question.answer, '.');
  }
}

bool is_failed_formula(std::string_view answer) {
  static const RE2 error(R"(#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!))");
  return RE2::FullMatch(answer, error);
}

std::string words_of(std::string_view text) {
  static const RE2 gaps(R"([^\pL\pN]+(?:(?:an?|the)[^\pL\pN]+)?)");
  std::string plain = concat(' ', lower(text), ' ');
  RE2::GlobalReplace(&plain, gaps, " ");
  return plain;
}

std::string scalar(json::Value value) {
  return std::string(trim(value.is_string() ? value.string() : std::string(value.raw())));
}

// A list; or in a table, columns A, B and so on, or one cell with a JSON list or with | or line breaks between them.
std::vector<std::string> options_of(const json::Row& row) {
  const std::string_view name = row.cell("options").empty() ? "choices" : "options";
  json::Value list = row.cell(name).empty() ? json::Value() : row[name];
  const std::string cell = list.string();
  const auto in_cell = json::Document::parse(cell);
  if (in_cell && in_cell->root().is_array()) list = in_cell->root();
  if (list.is_string() && (cell.starts_with("['") || cell.starts_with("[\"")) && cell.ends_with(']'))
    row.reject("its options are a Python list", "write them with json.dumps, or put | between them");
  std::vector<std::string> options;
  for (const json::Value option : list.items()) options.push_back(scalar(option));
  if (list.is_string()) {
    for (const std::string_view option : split(cell, cell.find('\n') != std::string::npos ? '\n' : '|'))
      options.emplace_back(trim(option));
  }
  for (const std::string_view prefix : {"", "option_", "choice_"}) {
    for (char letter = 'a'; !list.exists() && letter <= 'j' && !row.cell(concat(prefix, letter)).empty(); ++letter)
      options.push_back(row.cell(concat(prefix, letter)));
  }
  if (list.is_set() && !list.is_array() && options.size() < 2)
    row.reject("its options cannot be told apart", "give a list, or put | between them");
  return options;
}

}  // namespace

std::vector<Question> read_questions(const std::string& path) {
  std::vector<Question> questions;
  std::map<std::string, std::string> answers;
  json::for_each_row(path, [&](const json::Row& row) {
    Question question{std::string(trim(row["prompt"].is_string() ? row["prompt"].string() : text_of(row))), "",
                      row["category"].string()};
    std::string_view column = "answer";
    for (const std::string_view name : {"target", "expected", "answer"}) {
      if (row[name].exists() && (question.answer.empty() || !row.cell(name).empty())) {
        column = name;
        question.answer = row.cell(name);
      }
    }
    if (question.prompt.empty()) row.reject("its question is empty", "fill it in, or remove the row");
    if (question.answer.empty()) row.reject_missing(column, "the right answer");
    if (is_failed_formula(question.answer))
      row.reject(concat("its answer is ", question.answer), "fix the spreadsheet's formula, or remove the row");
    // A worked solution, as GSM8K has them, ends with its result.
    if (const size_t mark = question.answer.rfind("####"); mark != std::string::npos)
      question.answer = trim(question.answer.substr(mark + 4));
    const std::vector<std::string> options = options_of(row);
    // A table has only text, so there a number is an index unless it is one of the options.
    const auto value = number_in(question.answer);
    auto named = std::ranges::find(options, question.answer);
    if (named == options.end() && value) named = std::ranges::find(options, value, number_in);
    const bool is_number = column == "answer" && !row[column].is_string();
    const auto index = json::whole_number(question.answer);
    const bool is_letter_already = question.answer.size() == 1 && is_letter(question.answer[0]);
    if (index >= 0 && index < std::ssize(options) && (is_number || named == options.end()))
      named = options.begin() + *index;
    if (named == options.end() && !options.empty() && index == std::ssize(options))
      row.reject(concat("its answer, ", *index, ", is past its last option"), "count from 0, or write the letter");
    if (named != options.end() && !is_letter_already)
      question.answer = std::string(1, static_cast<char>('A' + (named - options.begin())));
    question.answer = with_plain_digits(question.answer);
    char letter = 'A';
    for (const std::string& option : options) {
      if (!row["prompt"].is_string()) append(question.prompt, letter == 'A' ? "\n\n" : "\n", letter, ". ", option);
      ++letter;
    }
    question.split = split_of(row, question.prompt);
    const auto [known, is_new] = answers.emplace(question.prompt, question.answer);
    if (known->second != question.answer)
      row.reject("an earlier row has this question with another answer", "keep one");
    if (is_new) questions.push_back(std::move(question));
  });
  if (questions.empty())
    fail(Fault::kBadInput, "there are no questions in " + path, "", R"(write rows with a "question" and an "answer")");
  drop_thousands_dots(questions);
  return questions;
}

std::string exam_prompt(const Question& question) {
  return question.prompt + "\n\nEnd your reply with a line of the form \"Answer: ...\".";
}

bool is_correct(std::string_view reply, std::string_view answer) {
  static const RE2 stated(R"((?i:answer)\W{0,3}(?::| is\b)[\s*:]*(.+))");
  static const RE2 boxed(R"(\\boxed\{([^{}]+)\})");
  static const RE2 letter(R"(\b([A-J])\b)");
  static const RE2 number(R"((-?\d[\d,]*(?:\.\d+)?(?:/\d+)?))");
  if (const size_t end = reply.rfind("</think>"); end != std::string_view::npos) reply.remove_prefix(end + 8);
  if (reply.find("<think>") != std::string_view::npos) return false;
  std::string given = last_match(reply, boxed);
  if (given.empty()) given = last_match(reply, stated);
  // In a stated answer the first letter or number counts, and in free text the last.
  const auto pick = [&](const RE2& pattern) {
    std::string found;
    return given.empty() || !RE2::PartialMatch(given, pattern, &found) ? last_match(given.empty() ? reply : "", pattern)
                                                                       : found;
  };
  if (answer.size() == 1 && lower(answer[0]) >= 'a' && lower(answer[0]) <= 'j')
    return same_ignoring_case(pick(letter), answer) || same_ignoring_case(trim(given), answer);
  if (const auto expected = number_in(std::string(answer))) {
    std::string digits = pick(number);
    if (digits.ends_with(',')) digits.pop_back();
    const auto found = number_in(digits);
    return found &&
           std::abs(*found - *expected) <= (*expected == std::floor(*expected) ? 1e-9 : 1e-3 * std::abs(*expected));
  }
  return words_of(given.empty() ? reply : given).find(words_of(answer)) != std::string::npos;
}

}  // namespace reckon::datasets
