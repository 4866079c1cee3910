#include "base/file.h"
#include "base/text.h"
#include "cli/admin_client.h"
#include "json/document.h"
#include "learn/table.h"

namespace reckon::cli {
namespace {

std::string usage_table(const std::string& report) {
  const json::Document document = json::Document::parse(report, {.values = SIZE_MAX}).or_throw();
  const json::Value rows = document.root()["rows"];
  if (!rows.has_children()) return "Nothing was used in that time.\n";
  learn::Table table{"Usage"};
  for (const json::Member column : rows.at(0).members()) table.columns.push_back(column.key.string());
  for (const json::Value row : rows.items()) {
    std::vector<learn::Table::Cell>& cells = table.rows.emplace_back();
    for (const json::Member cell : row.members())
      cells.emplace_back(cell.value.is_string() ? cell.value.string() : std::string(cell.value.raw()));
  }
  return table.text();
}

}  // namespace

int usage(const UsageOptions& options) {
  const AdminCall call{"GET",
                       "usage",
                       {{"by", options.by},
                        {"since", options.since},
                        {"until", options.until},
                        {"tenant", options.tenant},
                        {"format", options.csv ? "csv" : "json"}}};
  const std::string report = ask_admin(options.port, "usage", call);
  File::append_to("-").write(options.csv ? report : options.json ? report + "\n" : usage_table(report));
  return 0;
}

}  // namespace reckon::cli
