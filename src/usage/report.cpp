#include "usage/report.h"

#include "base/calendar.h"
#include "base/error.h"
#include "config/quota.h"
#include "json/writer.h"

namespace reckon::usage {
namespace {

constexpr size_t kMostRows = 500'000;
constexpr std::string_view kSums[] = {"requests",         "input_tokens", "cached_tokens", "output_tokens",
                                      "reasoning_tokens", "cost",         "saved_tokens",  "saved_cost"};

int64_t day_in(const std::string& text, int64_t if_empty) {
  const std::optional<int64_t> time = parse_time(text);
  if (!time && !text.empty())
    fail(Fault::kBadInput, quote(text) + " is not a date", "", "write a day in UTC, like 2026-03-04");
  return time ? *time / kSecondsPerDay : if_empty;
}

std::vector<std::string_view> labels_in(std::string_view by) {
  const std::vector<std::string> known{"tenant", "key", "model", "day"};
  std::vector<std::string> asked;
  for (const std::string_view name : split(by.empty() ? "tenant" : by, ',')) {
    if (std::ranges::count(known, asked.emplace_back(lower(trim(name)))) == 0)
      fail(Fault::kBadInput, "usage cannot be given by " + quote(name), "", suggest(name, known));
  }
  std::vector<std::string_view> labels;
  for (const std::string_view label : {"day", "tenant", "key", "key_name", "model"}) {
    const bool comes_with_key = label == "tenant" || label == "key_name";
    if (std::ranges::count(asked, label) > 0 || (comes_with_key && std::ranges::count(asked, "key") > 0))
      labels.push_back(label);
  }
  return labels;
}

// A spreadsheet would run a cell that begins like a formula, unless an apostrophe comes first.
std::string csv_text(std::string_view text) {
  const bool is_like_formula = trim(text).find_first_of("=+-@") == 0 || text.find_first_of("\t\r") == 0;
  std::string cell = is_like_formula ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell.find_first_of("\",;\t\r\n") == std::string::npos ? cell : concat('"', cell, '"');
}

}  // namespace

Report::Report(const ReportQuery& query)
    : labels_(labels_in(query.by)), parameters_{day_in(query.since, 0), day_in(query.until, INT32_MAX)} {
  std::vector<std::string> columns;
  std::vector<std::string> groups;
  for (const std::string_view label : labels_) {
    if (label != "key_name") groups.emplace_back(label == "key" ? "key_id" : label);
    columns.push_back(label == "key_name" ? "(SELECT name FROM reckon_keys WHERE id = key_id)" : groups.back());
  }
  for (const std::string_view sum : kSums) columns.push_back(concat("SUM(", sum, ")"));
  if (!query.tenant.empty()) parameters_.emplace_back(query.tenant);
  sql_ = concat("SELECT ", join(columns, ", "), " FROM reckon_usage WHERE day BETWEEN $1 AND $2",
                query.tenant.empty() ? "" : " AND tenant = $3", " GROUP BY ", join(groups, ", "), " ORDER BY ",
                join(groups, ", "), " LIMIT ", kMostRows + 1);
}

void Report::read(store::Database& database) {
  rows_.clear();
  database.run(sql_, parameters_, [&](const store::Database::Row& row) {
    std::vector<std::string>& cells = rows_.emplace_back(row.cells.begin(), row.cells.end());
    if (labels_[0] == "day") cells[0] = format_day(row.integer(0));
    for (size_t i = labels_.size(); i < cells.size(); ++i) {
      if (kSums[i - labels_.size()].ends_with("cost"))
        cells[i] = concat(static_cast<double>(row.integer(i)) / config::kCostUnits);
    }
  });
  if (rows_.size() > kMostRows)
    fail(Fault::kBadInput, concat("the report has over ", kMostRows, " rows"), "", "ask for fewer days, or one tenant");
}

std::string Report::json() const {
  json::Writer out;
  out.begin_object().key("rows").begin_array();
  for (const std::vector<std::string>& row : rows_) {
    out.begin_object();
    for (size_t i = 0; i < row.size(); ++i)
      i < labels_.size() ? out.field(labels_[i], row[i]) : out.key(kSums[i - labels_.size()]).raw(row[i]);
    out.end_object();
  }
  return out.end_array().end_object().take();
}

std::string Report::csv() const {
  std::string out = concat(join(labels_, ","), ',', join(kSums, ","), "\r\n");
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      append(out, i < labels_.size() ? csv_text(row[i]) : row[i], i + 1 < row.size() ? "," : "\r\n");
  }
  return out;
}

}  // namespace reckon::usage
