#include "admin/tenants.h"

#include "config/yaml.h"
#include "tenants/tables.h"

namespace reckon::admin {
namespace {

void write_spending(json::Writer& out, std::string_view prefix, int64_t tokens, int64_t cost,
                    const config::Budget& budget) {
  if (budget.tokens > 0) out.field(concat(prefix, "tokens"), tokens);
  if (budget.cost > 0) out.field(concat(prefix, "cost"), static_cast<double>(cost) / config::kCostUnits);
}

void refuse_if_in_file(const config::Tenancy& tenancy, const std::string& name) {
  if (const config::Tenant* tenant = tenancy.named(name); tenant != nullptr && !tenant->is_stored())
    fail(Fault::kBadInput, concat("the tenant ", quote(name), " is in the configuration file"), "", "change it there");
}

// So that the operator's next request finds the change.
request::Answer await_tenants(const ResourceCall& call, std::string_view done) {
  constexpr Duration kLongestPublishing = 5s;
  const uint64_t wanted = call.router.directory.tenants_revision();
  const Instant deadline = Clock::now() + kLongestPublishing;
  while (call.router.snapshot()->config.tenancy.stored_revision < wanted && Clock::now() < deadline)
    std::this_thread::sleep_for(5ms);
  return request::json_answer(
      200, json::Writer().begin_object().field("done", done).field("name", call.id).end_object().take());
}

void check_pool(const config::Node& name, const config::Config& config) {
  std::vector<std::string> pools = config::pools_of(config.models);
  if (std::ranges::count(pools, fold_name(name.text())) == 0)
    name.reject("there is no such pool", suggest(name.text(), pools));
}

}  // namespace

std::string plain_name(const config::Node& name) {
  constexpr size_t kLongestName = 200;
  std::string text = name.text();
  if (text.empty() || text.size() > kLongestName || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; }))
    name.reject("this cannot be a name", concat("use 1 to ", kLongestName, " bytes, with no control characters"));
  return text;
}

void check_model(const config::Node& name, const fleet::Catalog& catalog) {
  std::vector<std::string> names;
  for (const fleet::Model& model : catalog.models()) names.push_back(model.name());
  if (std::ranges::count(names, name.text()) == 0)
    name.reject("there is no such model, or not for this tenant", suggest(name.text(), names));
}

void write_quota(json::Writer& out, const config::Quota& quota, const usage::Ledger& ledger) {
  out.key("limits").begin_object();
  for (const auto& [key, limit] : {std::pair{"requests_per_minute", quota.requests_per_minute},
                                   {"tokens_per_minute", quota.tokens_per_minute},
                                   {"concurrency", quota.concurrency}}) {
    if (limit > 0) out.field(key, limit);
  }
  out.end_object();
  if (!quota.budget) return;
  const config::Budget& budget = *quota.budget;
  const usage::Spending spent = ledger.spent(quota.holder, budget.period, day_of());
  out.key("budget").begin_object().field("per", kPeriodNames[static_cast<size_t>(budget.period)]);
  write_spending(out, "", budget.tokens, budget.cost, budget);
  write_spending(out, "spent_", spent.tokens, spent.cost, budget);
  out.field("used", spent.share_of(budget));
  out.field("renews", format_time(first_day_after(budget.period, day_of()) * kSecondsPerDay)).end_object();
}

void write_tenants(request::Router& router, json::Writer& out) {
  const auto snapshot = router.snapshot();
  const config::Tenancy& tenancy = snapshot->config.tenancy;
  out.key("tenants").begin_array();
  for (const std::string& name : tenancy.names()) {
    out.begin_object().field("name", name);
    router.metrics.show([&](const telemetry::RecentActivity& activity) { activity.write_use(out.key("use"), name); });
    if (const config::Tenant* tenant = tenancy.named(name)) {
      out.field("priority", config::kPriorityNames[static_cast<size_t>(tenant->priority)]);
      out.field("weight", tenant->weight).field("source", tenant->is_stored() ? "database" : "file");
      write_quota(out, tenant->quota, router.ledger);
    }
    out.end_object();
  }
  out.end_array();
}

// There can be too many keys for a series each, so they appear as their budgets near their end.
std::vector<telemetry::ScrapeValues::Budget> scrape_budgets(const request::Router& router) {
  constexpr double kLeastShareOfKeys = 0.5;
  constexpr size_t kMostKeysShown = 1000;
  const int64_t now = unix_time();
  const auto share_of = [&](const config::Quota& quota) {
    return router.ledger.spent(quota.holder, quota.budget->period, now / kSecondsPerDay).share_of(*quota.budget);
  };
  std::vector<telemetry::ScrapeValues::Budget> budgets;
  router.directory.for_each_key("", [&](const tenants::Key& key) {
    const double share = key.quota.budget && !key.has_expired(now) ? share_of(key.quota) : 0;
    if (share >= kLeastShareOfKeys) budgets.push_back({key.tenant, key.id, share});
    return true;
  });
  std::ranges::sort(budgets, std::greater(), &telemetry::ScrapeValues::Budget::used);
  budgets.resize(std::min(budgets.size(), kMostKeysShown));
  const auto snapshot = router.snapshot();
  for (const config::Tenant& tenant : snapshot->config.tenancy.tenants) {
    if (tenant.quota.budget) budgets.push_back({tenant.name, "", share_of(tenant.quota)});
  }
  return budgets;
}

request::Answer set_tenant(ResourceCall& call) {
  const auto snapshot = call.router.snapshot();
  const config::Tenancy& tenancy = snapshot->config.tenancy;
  const config::Tenant tenant = tenants::read_stored_tenant(call.body);
  const config::Node given = config::Node::from_json(call.body, "the tenant");
  call.id = plain_name(given["name"]);
  for (const config::Node& model : given["models"].items()) check_model(model, snapshot->catalog);
  for (const config::Node& pool : given["pools"].items()) check_pool(pool, snapshot->config);
  refuse_if_in_file(tenancy, tenant.name);
  if (tenancy.secret.empty())
    fail(Fault::kBadInput, "tenants need a secret for their cache salts", "", "add `secret` to the configuration");
  if (tenancy.named(tenant.name) == nullptr && tenancy.tenants.size() >= config::kMostTenants)
    fail(Fault::kBadInput, concat("there are ", config::kMostTenants, " tenants already"), "", "remove some");
  call.router.database.change(
      [&](store::Database& database) { tenants::put_tenant(database, tenant.name, std::string(call.body.raw())); });
  return await_tenants(call, "set-tenant");
}

request::Answer remove_tenant(ResourceCall& call) {
  refuse_if_in_file(call.router.snapshot()->config.tenancy, call.id);
  bool exists = false;
  if (call.router.ledger.is_on)
    call.router.database.change([&](store::Database& database) { exists = tenants::remove_tenant(database, call.id); });
  if (!exists) fail(Fault::kNotFound, "there is no tenant " + quote(call.id), "", "name one of the tenants view");
  return await_tenants(call, "remove-tenant");
}

}  // namespace reckon::admin
