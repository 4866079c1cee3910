#include "json/csv.h"

#include "json/lines.h"
#include "json/writer.h"

namespace reckon::json {
namespace {

constexpr size_t kMostTitleRows = 20;

struct Reader {
  std::string_view rest;
  char separator;
  size_t line = 1;
  bool is_broken = false;  // A quote was never closed.

  std::string quoted_cell() {
    std::string cell;
    do {
      const size_t end = rest.find('"', 1);
      is_broken = end == std::string_view::npos;
      append(cell, rest.substr(1, end - 1), '"');
      rest.remove_prefix(is_broken ? rest.size() : end + 1);
    } while (rest.starts_with('"'));
    line += static_cast<size_t>(std::ranges::count(cell, '\n'));
    cell.pop_back();
    return cell;
  }

  std::vector<std::string> row() {
    std::vector<std::string> cells;
    for (char after = separator; after == separator;) {
      while (rest.starts_with(' ')) rest.remove_prefix(1);
      std::string cell = rest.starts_with('"') ? quoted_cell() : "";
      const size_t end = std::min(rest.find_first_of(std::string{separator, '\n'}), rest.size());
      cells.emplace_back(trim(cell += rest.substr(0, end)));
      after = end < rest.size() ? rest[end] : '\n';
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
    ++line;
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    return cells;
  }
};

bool names_text(const std::string& cell) {
  const std::string name = fold_name(cell);
  return name == "text" || name == "question" || name == "prompt";
}

}  // namespace

void for_each_csv_row(const std::string& path, std::string_view text,
                      const std::function<void(const std::string&, size_t)>& visit) {
  std::vector<std::string> header;
  Reader reader{};
  for (const char separator : {',', ';', '\t', '|'}) {
    Reader trial{text, separator};
    for (size_t i = 0; i < kMostTitleRows; ++i) {
      std::vector<std::string> cells = trial.row();
      if (cells.size() <= header.size() || std::ranges::none_of(cells, names_text)) continue;
      header = std::move(cells);
      reader = trial;
      break;
    }
  }
  if (header.empty())
    Row({}, path, 1)
        .reject("no row names a column question, prompt or text", "add a header row, like: question,answer");
  while (!reader.rest.empty()) {
    const size_t line = reader.line;
    const std::vector<std::string> cells = reader.row();
    if (reader.is_broken)
      Row({}, path, line).reject("a quote is not closed", "close it, and write a quote inside a cell twice");
    if (cells.size() > header.size()) {
      Row({}, path, line)
          .reject(concat("it has ", cells.size(), " cells, and the header ", header.size()),
                  "put quotes around a cell that holds the separator");
    }
    if (cells.empty() || cells == header) continue;
    Writer object;
    object.begin_object();
    // The nulls come first, so that of two columns of one name the one that is filled counts.
    for (size_t i = 0; i < header.size(); ++i) {
      if (i >= cells.size() || cells[i].empty()) object.key(fold_name(header[i])).raw("null");
    }
    for (size_t i = 0; i < cells.size(); ++i) {
      if (!cells[i].empty()) object.field(fold_name(header[i]), cells[i]);
    }
    visit(object.end_object().take(), line);
  }
}

}  // namespace reckon::json
