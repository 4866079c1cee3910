// A connection to SQLite or PostgreSQL. Both are given the same SQL, with parameters written $1, $2 and so on, in
// order. Everything here waits, and throws a Failure. One thread at a time may use it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/text.h"

namespace reckon::store {

class Database {
 public:
  using Parameters = std::vector<std::variant<std::string, int64_t>>;

  struct Row {
    std::vector<std::string_view> cells;  // Empty for NULL.

    [[nodiscard]] std::string text(size_t column) const { return std::string(cells[column]); }
    [[nodiscard]] int64_t integer(size_t column) const { return parse_number<int64_t>(cells[column]).value_or(0); }
  };
  using Visitor = std::function<void(const Row&)>;

  // `location` is a file or a postgresql:// URL. The tables are made or migrated if need be.
  static std::unique_ptr<Database> open(const std::string& location);
  static bool is_server(std::string_view location);
  virtual ~Database() = default;

  // Gives the number of rows that the statement returned.
  virtual size_t run(const std::string& sql, const Parameters& parameters, const Visitor& visit) = 0;
  size_t run(const std::string& sql, const Parameters& parameters = {}) {
    return run(sql, parameters, [](const Row& /*row*/) {});
  }
  // Runs `before (VALUES of some rows) after` until all of the rows are in.
  void insert_rows(std::string_view before, std::span<const Parameters> rows, std::string_view after);

  // One transaction at a time among all routers, so that revisions are committed in their order. The work marks each
  // row that it changes with its revision, and others find those by it. After a failure, the connection is of no use.
  void change(const std::function<void(int64_t revision)>& work);
  int64_t revision();

  // Takes the schema from its version to the last. Each step is the statements that make one version from the one
  // before.
  void migrate(std::span<const std::vector<std::string>> steps);

 private:
  virtual void begin_exclusive() = 0;
};

std::unique_ptr<Database> connect_to_sqlite(const std::string& path);
std::unique_ptr<Database> connect_to_postgresql(const std::string& url);

// The steps of Reckon's own schema. A released step never changes.
std::span<const std::vector<std::string>> schema_steps();

}  // namespace reckon::store
