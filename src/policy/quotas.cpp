#include "policy/quotas.h"

#include <cmath>

#include "base/text.h"

namespace reckon::policy {
namespace {

bool is_limited(const config::Tenant& tenant) {
  return tenant.requests_per_minute + tenant.tokens_per_minute + tenant.concurrency > 0;
}

Quotas::Refusal over(size_t limit, std::string_view what, double wait) {
  const int whole = std::max(1, static_cast<int>(std::ceil(wait)));
  return {{Fault::kOverLimit, concat("the tenant is over its limit of ", limit, " ", what), "",
           concat("try again in ", whole, " s")},
          whole};
}

}  // namespace

std::optional<Quotas::Refusal> Quotas::admit(const config::Tenant& tenant, size_t tokens, Instant now) {
  if (!is_limited(tenant)) return std::nullopt;
  const auto request_limit = static_cast<double>(tenant.requests_per_minute);
  const auto token_limit = static_cast<double>(tenant.tokens_per_minute);
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[tenant.name];
  const double minutes = std::max(0.0, seconds(now - account.time)) / 60;
  account.time = std::max(account.time, now);
  account.requests = request_limit > 0 ? std::max(0.0, account.requests - minutes * request_limit) : 0;
  account.tokens = token_limit > 0 ? std::max(0.0, account.tokens - minutes * token_limit) : 0;
  // A prompt larger than a whole minute's allowance waits for all of it, and leaves a debt.
  const double lacking = account.tokens + std::min(static_cast<double>(tokens), token_limit) - token_limit;
  if (tenant.concurrency > 0 && account.own.open + account.open_elsewhere >= tenant.concurrency)
    return over(tenant.concurrency, "requests at a time", 1);
  if (request_limit > 0 && account.requests + 1 > request_limit)
    return over(tenant.requests_per_minute, "requests a minute",
                60 * (account.requests + 1 - request_limit) / request_limit);
  if (token_limit > 0 && lacking > 0)
    return over(tenant.tokens_per_minute, "tokens a minute", 60 * lacking / token_limit);
  account.requests += 1;
  account.tokens += static_cast<double>(tokens);
  account.own = {account.own.requests + 1, account.own.tokens + static_cast<double>(tokens), account.own.open + 1};
  return std::nullopt;
}

void Quotas::release(const config::Tenant& tenant, double more_tokens) {
  if (!is_limited(tenant)) return;
  const std::lock_guard lock(mutex_);
  Account& account = accounts_[tenant.name];
  account.tokens += more_tokens;
  account.own.tokens += more_tokens;
  --account.own.open;
}

std::map<std::string, Quotas::Use> Quotas::own_use() {
  std::map<std::string, Use> all;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, account] : accounts_) all[name] = account.own;
  return all;
}

void Quotas::add_others_use(const std::string& tenant, Use use) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = accounts_.try_emplace(tenant);
  Account& account = entry->second;
  if (is_new) account.time = Clock::now();
  account.requests += use.requests;
  account.tokens += use.tokens;
  account.open_elsewhere = use.open;
}

}  // namespace reckon::policy
