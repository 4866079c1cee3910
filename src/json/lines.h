// Files of JSON rows, as people save them.
#pragma once

#include <functional>
#include <string>

#include "json/document.h"

namespace reckon::json {

class Row {
 public:
  Row(Value value, const std::string& path, size_t line) : value_(value), path_(path), line_(line) {}

  // The member with this name in any letter case.
  Value operator[](std::string_view name) const;

  [[nodiscard]] Row inner(std::string_view name) const;

  // A string's text or another value's JSON, trimmed. It is "" for a member that is absent, null or NaN.
  [[nodiscard]] std::string cell(std::string_view name) const;

  // True, yes or 1, or their opposites, as JSON or as text. Nothing if the cell is empty; a Failure if it is neither.
  [[nodiscard]] std::optional<bool> flag(std::string_view name) const;

  // Throws a Failure naming the line unless the member is a string.
  [[nodiscard]] std::string required_string(std::string_view name) const;

  // Says that the member is absent or that it is empty, whichever holds. `wanted` is what belongs there.
  [[noreturn]] void reject_missing(std::string_view name, std::string_view wanted) const;

  [[noreturn]] void reject(std::string cause, std::string remedy) const;

 private:
  Value value_;
  const std::string& path_;
  size_t line_;
  std::string prefix_;  // Of an inner row's names, in messages.
};

// A number however it is written, as long as it is whole: pandas writes 1 as 1.0 in a column that has a gap.
std::optional<int64_t> whole_number(std::string_view text);

// Whether the file's name says that it is CSV.
bool is_table(const std::string& path);

// Visits each row of a JSON Lines file, a file that is one JSON array, or a CSV file. Blank lines are skipped,
// and an empty cell is null. Throws a Failure naming the first bad line. A file holds 2 GiB at most.
void for_each_row(const std::string& path, const std::function<void(const Row&)>& visit);

}  // namespace reckon::json
