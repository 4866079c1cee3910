#include "request/snapshot.h"

#include <set>

#include "base/text.h"

namespace reckon::request {
namespace {

// Tenants by the models and pools that they are bound to.
std::vector<std::vector<const config::Tenant*>> group_by_binding(const config::Tenancy& tenancy) {
  std::map<std::array<std::set<std::string>, 2>, std::vector<const config::Tenant*>> by_binding;
  for (const config::Tenant& tenant : tenancy.tenants) {
    std::array<std::set<std::string>, 2> binding;
    for (const config::Mention& model : tenant.models) binding[0].insert(model.name);
    for (const config::Mention& pool : tenant.pools) binding[1].insert(fold_name(pool.name));
    by_binding[binding].push_back(&tenant);
  }
  std::vector<std::vector<const config::Tenant*>> groups;
  groups.reserve(by_binding.size());
  for (auto& [binding, tenants] : by_binding) groups.push_back(std::move(tenants));
  return groups;
}

}  // namespace

const fleet::Catalog& Snapshot::catalog_for(TenantId tenant, const tenants::Key* key) const {
  const fleet::Catalog& tenants_own = bounded.contains(tenant) ? *bounded.at(tenant) : catalog;
  if (key == nullptr || key->models.empty()) return tenants_own;
  const std::lock_guard lock(for_keys->mutex);
  const auto [entry, is_new] = for_keys->made.try_emplace({&tenants_own, key->models});
  if (is_new) entry->second = tenants_own.with_only(key->models);
  return entry->second;
}

void Snapshot::set_catalog(fleet::Catalog whole, const std::function<bool(ReplicaId)>& honours_salts) {
  catalog = std::move(whole);
  bounded.clear();
  for_keys = std::make_shared<KeyCatalogs>();
  const auto groups = group_by_binding(config.tenancy);
  std::set<ReplicaId> barred;
  std::map<ReplicaId, std::string> owners;
  for (const auto& tenants : groups) {
    if (!config.tenancy.requires_salts) break;
    const std::string owner = tenants[0]->cache_owner();
    const bool has_many_salts = std::ranges::any_of(tenants, [&](const config::Tenant* tenant) {
      return tenant->scope != config::SaltScope::kTenant || tenant->cache_owner() != owner;
    });
    const fleet::Catalog own = catalog.for_tenant(*tenants[0], {});
    for (const auto& [id, replica] : own.replicas()) {
      const bool is_shared = owners.emplace(id, owner).first->second != owner || has_many_salts;
      if (is_shared && !honours_salts(id)) barred.insert(id);
    }
  }
  for (const auto& tenants : groups) {
    if (tenants[0]->models.empty() && tenants[0]->pools.empty() && barred.empty()) continue;
    const auto own = std::make_shared<const fleet::Catalog>(catalog.for_tenant(*tenants[0], barred));
    for (const config::Tenant* tenant : tenants) bounded[tenant->id] = own;
  }
}

}  // namespace reckon::request
