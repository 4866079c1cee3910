// Results as a table for a terminal, or as JSON.
#pragma once

#include <string>
#include <variant>
#include <vector>

namespace reckon::learn {

struct Table {
  using Cell = std::variant<std::string, size_t, double>;  // A double that is not a number stands for none.

  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows{};
  std::string note{};

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
};

double ratio(double part, double whole);  // Not a number if `whole` is 0.
inline double ratio(size_t part, size_t whole) { return ratio(static_cast<double>(part), static_cast<double>(whole)); }

}  // namespace reckon::learn
