#include <sqlite3.h>

#include "base/error.h"
#include "store/database.h"

namespace reckon::store {
namespace {

class Sqlite final : public Database {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {
    constexpr int kLockWaitMilliseconds = 10'000;
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(path_.c_str(), &opened);
    connection_.reset(opened);
    check(status);
    check(sqlite3_busy_timeout(opened, kLockWaitMilliseconds));
    Database::run("PRAGMA journal_mode = WAL");  // So that a report does not hold up writing.
  }

  size_t run(const std::string& sql, const Parameters& parameters, const Visitor& visit) override {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    for (int place = 1; const auto& parameter : parameters) {
      const auto* text = std::get_if<std::string>(&parameter);
      check(text != nullptr ? sqlite3_bind_text(statement, place, text->c_str(), -1, nullptr)
                            : sqlite3_bind_int64(statement, place, std::get<int64_t>(parameter)));
      ++place;
    }
    Row row{std::vector<std::string_view>(static_cast<size_t>(sqlite3_column_count(statement)))};
    size_t rows = 0;
    for (; check(sqlite3_step(statement)) == SQLITE_ROW; ++rows) {
      for (int column = 0; std::string_view & cell : row.cells) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column++));
        cell = text != nullptr ? text : "";
      }
      visit(row);
    }
    return rows;
  }

 private:
  void begin_exclusive() override { Database::run("BEGIN IMMEDIATE"); }

  int check(int status) {
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return status;
    fail(Fault::kNoCapacity, "cannot use the database " + path_, sqlite3_errmsg(connection_.get()),
         "set `database` to a file of Reckon's own, in a folder that it may write to");
  }

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close_v2};
};

}  // namespace

std::unique_ptr<Database> connect_to_sqlite(const std::string& path) { return std::make_unique<Sqlite>(path); }

}  // namespace reckon::store
