#include "learn/table.h"

#include <cmath>
#include <cstdio>

#include "json/writer.h"

namespace reckon::learn {
namespace {

std::string text_of(const Table::Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    std::string plain = *text;
    std::ranges::replace_if(plain, [](char c) { return static_cast<unsigned char>(c) < ' '; }, '?');
    return plain;
  }
  if (const auto* count = std::get_if<size_t>(&cell)) return concat(*count);
  const double value = std::get<double>(cell);
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.*f", std::abs(value) < 10 ? 3 : static_cast<int>(std::abs(value) < 100),
                value);
  return std::isfinite(value) ? digits : "-";
}

}  // namespace

double ratio(double part, double whole) { return whole != 0 ? part / whole : NAN; }

std::string Table::text() const {
  std::vector<std::string> lines(1 + rows.size());
  for (size_t column = 0; column < columns.size(); ++column) {
    std::vector<std::string> cells{columns[column]};
    for (const auto& row : rows) cells.push_back(text_of(row[column]));
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    const bool is_text = !rows.empty() && std::holds_alternative<std::string>(rows[0][column]);
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(width - cells[i].size(), ' ');
      append(lines[i], column == 0 ? "" : "  ", is_text ? cells[i] + padding : padding + cells[i]);
    }
  }
  return concat(title, "\n", join(lines, "\n"), note.empty() ? "" : "\n" + note, "\n\n");
}

std::string Table::json() const {
  json::Writer out;
  out.begin_object().field("title", title).key("rows").begin_array();
  for (const auto& row : rows) {
    out.begin_object();
    for (size_t i = 0; i < columns.size(); ++i)
      std::visit([&](const auto& cell) { out.field(fold_name(columns[i]), cell); }, row[i]);
    out.end_object();
  }
  out.end_array();
  if (!note.empty()) out.field("note", note);
  return out.end_object().take() + "\n";
}

}  // namespace reckon::learn
