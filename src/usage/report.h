// Sums of the stored usage, as JSON or CSV.
#pragma once

#include "store/database.h"

namespace reckon::usage {

// As a person wrote it. An empty member is no condition.
struct ReportQuery {
  std::string by;  // Some of tenant, key, model and day, with commas.
  std::string since;
  std::string until;
  std::string tenant;
};

class Report {
 public:
  explicit Report(const ReportQuery& query);  // Throws a Failure for one that cannot be read.

  void read(store::Database& database);
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string csv() const;

 private:
  std::vector<std::string_view> labels_;  // The columns that are text. The sums follow them.
  std::string sql_;
  store::Database::Parameters parameters_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace reckon::usage
