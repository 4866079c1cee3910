// What has been used and is yet to be written to the database, and what each tenant and key has spent of its budget.
// Safe to use from many threads.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>

#include "config/models.h"
#include "config/quota.h"
#include "decision/decision.h"

namespace reckon::usage {

struct Account {
  int64_t day;
  std::string tenant;
  std::string key;  // The id of one from the database, or "".
  std::string model;

  auto operator<=>(const Account&) const = default;
};

struct Amounts {
  int64_t requests = 0;
  int64_t input = 0;  // With the cached tokens, as the output is with the reasoning.
  int64_t cached = 0;
  int64_t output = 0;
  int64_t reasoning = 0;
  int64_t saved = 0;
  int64_t cost = 0;  // In billionths, as is the next.
  int64_t saved_cost = 0;

  static Amounts of_request(const Usage& usage, const config::Prices& prices);
  static Amounts of_saving(double tokens, const config::Prices& prices);
  void add(const Amounts& more);
};

struct Spending {
  int64_t tokens = 0;
  int64_t cost = 0;

  [[nodiscard]] double share_of(const config::Budget& budget) const;
};

// What a tenant or a key has spent in one period.
struct PeriodSpending {
  std::string holder;
  Period period;
  int64_t first_day;
  Spending spending;
};

using Batch = std::map<Account, Amounts>;
std::vector<PeriodSpending> spending_in(const Batch& batch);

class Ledger {
 public:
  // Usage waits as one sum for each account, and no more accounts than this may wait.
  explicit Ledger(size_t most_accounts = 100'000) : most_accounts_(most_accounts) {}

  std::atomic<bool> is_on = false;  // There is a database.

  void add(Account account, const Amounts& amounts);
  [[nodiscard]] Spending spent(const std::string& holder, Period period, int64_t today) const;

  Batch take_batch();
  // `written` is now in the database, whose sums are `stored` where they have changed.
  void confirm(const Batch& written, const std::vector<PeriodSpending>& stored);
  void forget_periods_before(int64_t today);

  [[nodiscard]] size_t waiting_requests() const { return waiting_requests_; }
  [[nodiscard]] size_t lost_requests() const { return lost_requests_; }

 private:
  struct Balance {
    int64_t first_day = 0;
    Spending stored;     // By all routers, as of the last reading.
    Spending unwritten;  // By this one.
  };
  using Balances = std::array<Balance, kPeriodNames.size()>;

  static Balance* balance_in(Balances& balances, Period period, int64_t first_day);

  const size_t most_accounts_;
  mutable std::mutex mutex_;
  Batch waiting_;
  std::unordered_map<std::string, Balances> balances_;
  std::atomic<size_t> waiting_requests_ = 0;
  std::atomic<size_t> lost_requests_ = 0;
};

}  // namespace reckon::usage
