#include <gtest/gtest.h>

#include "base/error.h"
#include "usage/tables.h"

namespace reckon::usage {
namespace {

int64_t day_named(const std::string& date) { return parse_time(date).value_or(0) / kSecondsPerDay; }

TEST(Calendar, PeriodsEndOnMondayAndOnTheFirst) {
  const int64_t leap_day = day_named("2028-02-29");
  EXPECT_EQ(format_day(first_day_of(Period::kWeek, leap_day)), "2028-02-28");
  EXPECT_EQ(format_day(first_day_after(Period::kWeek, leap_day)), "2028-03-06");
  EXPECT_EQ(format_day(first_day_after(Period::kMonth, leap_day)), "2028-03-01");
  EXPECT_EQ(format_day(first_day_after(Period::kMonth, day_named("2026-12-31"))), "2027-01-01");
}

TEST(Ledger, EachPeriodRenewsOnItsOwnDay) {
  Ledger ledger;
  const int64_t thursday = day_named("2026-12-31");
  ledger.add({thursday, "a", "k", "m"}, {.input = 5, .output = 2});
  ledger.add({thursday + 1, "a", "", "m"}, {.input = 1});
  EXPECT_EQ(ledger.spent("tenant/a", Period::kWeek, thursday + 1).tokens, 8);
  EXPECT_EQ(ledger.spent("tenant/a", Period::kMonth, thursday + 1).tokens, 1);
  EXPECT_EQ(ledger.spent("key/k", Period::kDay, thursday).tokens, 7);
  EXPECT_EQ(ledger.spent("key/k", Period::kDay, thursday + 1).tokens, 0);
}

TEST(Ledger, WhatHasNoRoomToWaitIsCountedAsLostAndStillSpent) {
  Ledger ledger(1);
  for (const char* model : {"m", "other", "m"}) ledger.add({1, "a", "", model}, {.requests = 1, .input = 10});
  EXPECT_EQ(ledger.waiting_requests(), 2);
  EXPECT_EQ(ledger.lost_requests(), 1);
  EXPECT_EQ(ledger.spent("tenant/a", Period::kDay, 1).tokens, 30);
}

TEST(Ledger, ABatchThatIsWrittenAgainCountsOnce) {
  const auto database = store::Database::open(":memory:");
  Ledger ledger;
  for (int model = 0; model < 150; ++model) ledger.add({day_of(), "a", "", concat(model)}, {.requests = 1, .input = 1});
  const Batch batch = ledger.take_batch();
  for (const char* writer : {"own", "own", "another"}) write_batch(*database, writer, 1, batch);
  ledger.confirm(batch, read_spending(*database, 0, day_of()));
  EXPECT_EQ(ledger.spent("tenant/a", Period::kMonth, day_of()).tokens, 300);
  EXPECT_EQ(database->run("SELECT 1 FROM reckon_usage WHERE requests = 2"), 150);
}

TEST(Migrations, RunOnceEachKeepTheRowsAndFailAsAWhole) {
  const auto database = store::connect_to_sqlite(":memory:");
  std::vector<std::vector<std::string>> steps{{"CREATE TABLE t (a BIGINT)", "INSERT INTO t VALUES (1)"}};
  database->migrate(steps);
  steps.push_back({"ALTER TABLE t ADD COLUMN b BIGINT", "UPDATE t SET a = a + 1"});
  for (int times = 0; times < 2; ++times) database->migrate(steps);
  steps.push_back({"DELETE FROM t", "NONSENSE"});
  EXPECT_THROW(database->migrate(steps), Failure);
  database->run("ROLLBACK");  // As closing the connection would.
  EXPECT_EQ(database->run("SELECT b FROM t, reckon_state WHERE a = 2 AND version = 2"), 1);
}

}  // namespace
}  // namespace reckon::usage
