#include "usage/ledger.h"

#include <algorithm>
#include <cmath>

namespace reckon::usage {
namespace {

constexpr Period kPeriods[] = {Period::kDay, Period::kWeek, Period::kMonth};

// Prices are for a million tokens.
int64_t cost_of(int64_t tokens, double price) {
  return std::llround(static_cast<double>(tokens) * price * (config::kCostUnits / 1e6));
}

template <class Visit>
void for_each_holder(const Account& account, Visit visit) {
  visit(config::tenant_holder(account.tenant));
  if (!account.key.empty()) visit(config::key_holder(account.key));
}

void add_to(Spending& spending, const Amounts& amounts) {
  spending.tokens += amounts.input + amounts.output;
  spending.cost += amounts.cost;
}

}  // namespace

Amounts Amounts::of_request(const Usage& usage, const config::Prices& prices) {
  Amounts amounts{1, usage.input.value_or(0), 0, usage.output.value_or(0), usage.reasoning.value_or(0)};
  amounts.cached = std::min(usage.cached.value_or(0), amounts.input);
  amounts.cost = cost_of(amounts.input - amounts.cached, prices.input) + cost_of(amounts.cached, prices.cached) +
                 cost_of(amounts.output, prices.output);
  return amounts;
}

Amounts Amounts::of_saving(double tokens, const config::Prices& prices) {
  return {.saved = std::llround(tokens), .saved_cost = cost_of(std::llround(tokens), prices.output)};
}

void Amounts::add(const Amounts& more) {
  for (const auto member : {&Amounts::requests, &Amounts::input, &Amounts::cached, &Amounts::output,
                            &Amounts::reasoning, &Amounts::saved, &Amounts::cost, &Amounts::saved_cost})
    this->*member += more.*member;
}

double Spending::share_of(const config::Budget& budget) const {
  const auto share = [](int64_t spent, int64_t most) {
    return most > 0 ? static_cast<double>(spent) / static_cast<double>(most) : 0;
  };
  return std::max(share(tokens, budget.tokens), share(cost, budget.cost));
}

std::vector<PeriodSpending> spending_in(const Batch& batch) {
  std::map<std::tuple<std::string, Period, int64_t>, Spending> sums;
  for (const auto& entry : batch) {
    for_each_holder(entry.first, [&](const std::string& holder) {
      for (const Period period : kPeriods)
        add_to(sums[{holder, period, first_day_of(period, entry.first.day)}], entry.second);
    });
  }
  std::vector<PeriodSpending> all;
  all.reserve(sums.size());
  for (const auto& [key, sum] : sums) all.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), sum});
  return all;
}

// Only the newest period is kept, so this is null for an earlier one.
Ledger::Balance* Ledger::balance_in(Balances& balances, Period period, int64_t first_day) {
  Balance& balance = balances[static_cast<size_t>(period)];
  if (balance.first_day < first_day) balance = {first_day};
  return balance.first_day == first_day ? &balance : nullptr;
}

// What cannot wait is lost to the database, but still counts against budgets on this router.
void Ledger::add(Account account, const Amounts& amounts) {
  const std::lock_guard lock(mutex_);
  for_each_holder(account, [&](std::string holder) {
    Balances& balances = balances_[std::move(holder)];
    for (const Period period : kPeriods) {
      if (Balance* balance = balance_in(balances, period, first_day_of(period, account.day)))
        add_to(balance->unwritten, amounts);
    }
  });
  const bool has_room = waiting_.size() < most_accounts_ || waiting_.contains(account);
  (has_room ? waiting_requests_ : lost_requests_) += static_cast<size_t>(amounts.requests);
  if (has_room) waiting_[std::move(account)].add(amounts);
}

Spending Ledger::spent(const std::string& holder, Period period, int64_t today) const {
  const std::lock_guard lock(mutex_);
  const auto found = balances_.find(holder);
  if (found == balances_.end()) return {};
  const auto& [first_day, stored, unwritten] = found->second[static_cast<size_t>(period)];
  if (first_day < first_day_of(period, today)) return {};
  return {stored.tokens + unwritten.tokens, stored.cost + unwritten.cost};
}

Batch Ledger::take_batch() {
  const std::lock_guard lock(mutex_);
  return std::exchange(waiting_, {});
}

void Ledger::confirm(const Batch& written, const std::vector<PeriodSpending>& stored) {
  const std::vector<PeriodSpending> own = spending_in(written);
  for (const auto& [account, amounts] : written) waiting_requests_ -= static_cast<size_t>(amounts.requests);
  const std::lock_guard lock(mutex_);
  for (const PeriodSpending& sum : stored) {
    if (Balance* balance = balance_in(balances_[sum.holder], sum.period, sum.first_day)) balance->stored = sum.spending;
  }
  for (const PeriodSpending& sum : own) {
    if (Balance* balance = balance_in(balances_[sum.holder], sum.period, sum.first_day)) {
      balance->unwritten.tokens -= sum.spending.tokens;
      balance->unwritten.cost -= sum.spending.cost;
    }
  }
}

void Ledger::forget_periods_before(int64_t today) {
  const std::lock_guard lock(mutex_);
  std::erase_if(balances_, [&](const auto& entry) {
    return std::ranges::all_of(kPeriods, [&](Period period) {
      return entry.second[static_cast<size_t>(period)].first_day < first_day_of(period, today);
    });
  });
}

}  // namespace reckon::usage
