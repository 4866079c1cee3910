#include "usage/tables.h"

namespace reckon::usage {
namespace {

using store::Database;

std::string adding(std::string_view table, std::initializer_list<std::string_view> columns) {
  std::vector<std::string> sums;
  for (const std::string_view column : columns)
    sums.push_back(concat(column, " = ", table, '.', column, " + excluded.", column));
  return "DO UPDATE SET " + join(sums, ", ");
}

}  // namespace

void write_batch(Database& database, const std::string& writer, int64_t number, const Batch& batch) {
  std::vector<Database::Parameters> accounts;
  for (const auto& [account, sum] : batch) {
    accounts.push_back({account.day, account.tenant, account.key, account.model, sum.requests, sum.input, sum.cached,
                        sum.output, sum.reasoning, sum.saved, sum.cost, sum.saved_cost});
  }
  std::vector<Database::Parameters> periods;
  for (const auto& [holder, period, first_day, spending] : spending_in(batch))
    periods.push_back({holder, static_cast<int64_t>(period), first_day, spending.tokens, spending.cost});

  database.change([&](int64_t revision) {
    const size_t is_new = database.run(
        "INSERT INTO reckon_writers VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET batch = excluded.batch, "
        "day = excluded.day WHERE reckon_writers.batch < excluded.batch RETURNING id",
        {writer, number, day_of()});
    if (is_new == 0) return;
    database.insert_rows("INSERT INTO reckon_usage", accounts,
                         "ON CONFLICT (day, tenant, key_id, model) " +
                             adding("reckon_usage", {"requests", "input_tokens", "cached_tokens", "output_tokens",
                                                     "reasoning_tokens", "saved_tokens", "cost", "saved_cost"}));
    for (Database::Parameters& row : periods) row.emplace_back(revision);
    database.insert_rows("INSERT INTO reckon_spending", periods,
                         concat("ON CONFLICT (period, first_day, holder) ",
                                adding("reckon_spending", {"tokens", "cost"}), ", revision = excluded.revision"));
  });
}

std::vector<PeriodSpending> read_spending(Database& database, int64_t after_revision, int64_t today) {
  std::vector<PeriodSpending> all;
  database.run("SELECT holder, period, first_day, tokens, cost FROM reckon_spending WHERE revision > $1",
               {after_revision}, [&](const Database::Row& row) {
                 const auto period =
                     static_cast<Period>(std::clamp<int64_t>(row.integer(1), 0, kPeriodNames.size() - 1));
                 // A router whose clock is ahead must not end this one's period.
                 if (row.integer(2) == first_day_of(period, today))
                   all.push_back({row.text(0), period, row.integer(2), {row.integer(3), row.integer(4)}});
               });
  return all;
}

void delete_old_spending(Database& database, int64_t today) {
  constexpr int64_t kDaysOfWriters = 366;
  database.change([&](int64_t /*revision*/) {
    for (const Period period : {Period::kDay, Period::kWeek, Period::kMonth}) {
      database.run("DELETE FROM reckon_spending WHERE period = $1 AND first_day < $2",
                   {static_cast<int64_t>(period), first_day_of(period, today - 1)});
    }
    database.run("DELETE FROM reckon_writers WHERE day < $1", {today - kDaysOfWriters});
  });
}

}  // namespace reckon::usage
