#include "config/quota.h"

#include <cmath>

#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kHighestLimit = 1'000'000'000'000;
constexpr size_t kLargestTokenBudget = 1000 * kHighestLimit;
constexpr double kLargestCostBudget = 1e9;

Budget read_budget(const Node& node) {
  node.allow({"tokens", "cost", "per"});
  size_t tokens = 0;
  double cost = 0;
  node["tokens"].read(tokens, 1, kLargestTokenBudget);
  node["cost"].read(cost, 1 / kCostUnits, kLargestCostBudget);
  if (tokens == 0 && cost == 0) node.reject("the budget has no amount", "add `tokens`, `cost` or both");
  Budget budget{static_cast<int64_t>(tokens), std::llround(cost * kCostUnits)};
  if (node["per"].is_set())
    budget.period = static_cast<Period>(node["per"].choice({kPeriodNames.begin(), kPeriodNames.end()}));
  return budget;
}

}  // namespace

Quota read_quota(const Node& limits, std::string holder) {
  Quota quota{std::move(holder)};
  if (!limits.is_set()) return quota;
  limits.allow({"requests_per_minute", "tokens_per_minute", "concurrency", "budget"});
  limits["requests_per_minute"].read(quota.requests_per_minute, 1, kHighestLimit);
  limits["tokens_per_minute"].read(quota.tokens_per_minute, 1, kHighestLimit);
  limits["concurrency"].read(quota.concurrency, 1, kHighestLimit);
  if (limits["budget"].is_set()) quota.budget = read_budget(limits["budget"]);
  return quota;
}

}  // namespace reckon::config
