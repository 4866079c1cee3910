#include "admin/cache.h"

namespace reckon::admin {

std::vector<telemetry::ScrapeValues::Cache> scrape_caches(request::Router& router) {
  const auto snapshot = router.snapshot();
  const config::Config& config = snapshot->config;
  std::vector<telemetry::ScrapeValues::Cache> caches;
  const auto add = [&](TenantId tenant, const std::string& name) {
    const cache::Store::Holding holding = router.cache.holding(tenant);
    const cache::Checks::Verdict verdict = router.cache_checks.verdict(tenant, config.cache);
    caches.push_back(
        {name, holding.entries, holding.bytes, std::min(verdict.threshold, 1.0), verdict.checked, verdict.wrong});
  };
  if (config.cache.mode == config::CacheMode::kOff && config.tools.select == 0) return caches;
  if (config.tenancy.tenants.empty()) add(TenantId::kAnonymous, "anonymous");
  for (const config::Tenant& tenant : config.tenancy.tenants) add(tenant.id, tenant.name);
  return caches;
}

void write_cache(request::Router& router, json::Writer& out) {
  const auto snapshot = router.snapshot();
  const config::Config& config = snapshot->config;
  out.field("mode", config::kCacheModeNames[static_cast<size_t>(config.cache.mode)]).field("shadow", config.shadow);
  out.field("max_wrong", config.cache.max_wrong).field("select", config.tools.select).key("tenants").begin_array();
  const std::vector<telemetry::ScrapeValues::Cache> caches = scrape_caches(router);
  router.metrics.show([&](const telemetry::RecentActivity& activity) {
    for (const telemetry::ScrapeValues::Cache& own : caches) {
      out.begin_object().field("tenant", own.tenant).field("entries", own.entries).field("bytes", own.bytes);
      out.field("threshold", own.threshold).field("checked", own.checked).field("wrong", own.wrong);
      activity.write_cache_use(out, own.tenant);
      out.end_object();
    }
  });
  out.end_array();
}

}  // namespace reckon::admin
