#include "store/database.h"

#include "base/error.h"

namespace reckon::store {

bool Database::is_server(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

std::unique_ptr<Database> Database::open(const std::string& location) {
  std::unique_ptr<Database> database =
      is_server(location) ? connect_to_postgresql(location) : connect_to_sqlite(location);
  database->migrate(schema_steps());
  return database;
}

void Database::migrate(std::span<const std::vector<std::string>> steps) {
  begin_exclusive();
  run("CREATE TABLE IF NOT EXISTS reckon_state (version BIGINT NOT NULL, revision BIGINT NOT NULL)");
  size_t version = 0;
  if (run("SELECT version FROM reckon_state", {},
          [&](const Row& row) { version = static_cast<size_t>(row.integer(0)); }) == 0)
    run("INSERT INTO reckon_state VALUES (0, 0)");
  if (version > steps.size()) {
    fail(Fault::kBadConfig, "the database is a later Reckon's",
         concat("its schema has version ", version, ", and this Reckon knows up to ", steps.size()), "upgrade Reckon");
  }
  for (const std::vector<std::string>& step : steps.subspan(version)) {
    for (const std::string& statement : step) run(statement);
    run("UPDATE reckon_state SET version = version + 1");
  }
  run("COMMIT");
}

void Database::change(const std::function<void(int64_t revision)>& work) {
  begin_exclusive();
  run("UPDATE reckon_state SET revision = revision + 1");
  work(revision());
  run("COMMIT");
}

int64_t Database::revision() {
  int64_t revision = 0;
  run("SELECT revision FROM reckon_state", {}, [&](const Row& row) { revision = row.integer(0); });
  return revision;
}

void Database::insert_rows(std::string_view before, std::span<const Parameters> rows, std::string_view after) {
  constexpr size_t kRowsPerStatement = 64;
  for (size_t first = 0; first < rows.size(); first += kRowsPerStatement) {
    std::vector<std::string> tuples;
    Parameters all;
    for (const Parameters& row : rows.subspan(first, std::min(kRowsPerStatement, rows.size() - first))) {
      std::vector<std::string> places;
      for (size_t column = 1; column <= row.size(); ++column) places.push_back(concat('$', all.size() + column));
      all.insert(all.end(), row.begin(), row.end());
      tuples.push_back(concat('(', join(places, ","), ')'));
    }
    run(concat(before, " VALUES ", join(tuples, ","), ' ', after), all);
  }
}

}  // namespace reckon::store
