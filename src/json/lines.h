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

  [[nodiscard]] Row inner(std::string_view name) const { return {(*this)[name], path_, line_}; }

  // As above, but throws a Failure naming the line unless it is a string.
  [[nodiscard]] std::string required_string(std::string_view name) const;

  [[noreturn]] void reject(std::string cause, std::string remedy) const;

 private:
  Value value_;
  const std::string& path_;
  size_t line_;
};

// Visits each row of a JSON Lines file, a file that is one JSON array, or a CSV file. Blank lines are skipped.
// Throws a Failure naming the first bad line. A file holds 2 GiB at most.
void for_each_row(const std::string& path, const std::function<void(const Row&)>& visit);

}  // namespace reckon::json
