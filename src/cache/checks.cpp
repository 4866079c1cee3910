#include "cache/checks.h"

#include <algorithm>

namespace reckon::cache {
namespace {

constexpr uint32_t kRememberedChecks = 1000;
constexpr size_t kFirstChecks = 100;
constexpr double kFirstRate = 0.2;
// A raised threshold must have been seen to hold, or it would only climb from one wrong hit to the next.
constexpr size_t kFewestAboveRaised = 20;
constexpr double kPaused = 2;

}  // namespace

void Checks::add(TenantId tenant, float score, bool was_wrong) {
  const std::lock_guard lock(mutex_);
  auto& [recent, count] = by_tenant_[tenant];
  recent.insert(std::ranges::upper_bound(recent, score, {}, &Check::score), {score, was_wrong, count++});
  std::erase_if(recent, [next = count](const Check& check) { return next - check.number > kRememberedChecks; });
}

Checks::Verdict Checks::verdict(TenantId tenant, const config::Cache& settings) const {
  const std::lock_guard lock(mutex_);
  std::span<const Check> above;
  if (const auto found = by_tenant_.find(tenant); found != by_tenant_.end()) above = found->second.recent;
  const double rate =
      settings.check > 0 && above.size() < kFirstChecks ? std::max(settings.check, kFirstRate) : settings.check;
  while (!above.empty() && above.front().score < settings.threshold) above = above.subspan(1);

  auto wrong = static_cast<size_t>(std::ranges::count(above, true, &Check::was_wrong));
  const auto is_within = [&](double bound) {
    return static_cast<double>(wrong) <= bound * static_cast<double>(above.size());
  };
  // One wrong hit is no rate yet, and may be the judge's mistake.
  if (is_within(settings.max_wrong) || (wrong == 1 && settings.max_wrong > 0))
    return {settings.threshold, rate, above.size(), wrong};
  const Verdict paused{kPaused, rate, above.size(), wrong};
  // The lowest threshold that looks good is partly lucky, so it has to keep to half of the bound.
  while (above.size() > kFewestAboveRaised) {
    const Check lowest = above.front();
    above = above.subspan(1);
    wrong -= lowest.was_wrong ? 1 : 0;
    if (above.front().score > lowest.score && is_within(settings.max_wrong / 2))
      return {above.front().score, rate, above.size(), wrong};
  }
  return paused;
}

void Checks::forget(TenantId tenant) {
  const std::lock_guard lock(mutex_);
  by_tenant_.erase(tenant);
}

}  // namespace reckon::cache
