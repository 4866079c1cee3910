#include "tenants/directory.h"

#include <mutex>
#include <set>

#include "base/crypto.h"

namespace reckon::tenants {

void Directory::begin_loading() {
  is_loading_ = true;
  ++tenants_revision_;
}

void Directory::apply(Changes changes) {
  const std::lock_guard lock(mutex_);
  if (changes.is_everything) {
    by_hash_.clear();
    by_id_.clear();
    tenants_.clear();
  }
  for (auto& [id, key] : changes.keys) {
    if (const auto before = by_id_.extract(id)) {
      by_hash_.erase(before.mapped()->hash);
      by_hash_.erase(before.mapped()->old_hash);
    }
    if (!key) continue;
    by_hash_.emplace(key->hash, key);
    if (!key->old_hash.empty()) by_hash_.emplace(key->old_hash, key);
    by_id_.emplace(std::move(id), std::move(key));
  }
  for (auto& [name, tenant] : changes.tenants) {
    has_had_tenants_ = true;
    tenants_.erase(name);
    if (tenant) tenants_.emplace(name, std::move(*tenant));
  }
  is_loading_ = false;
  if (changes.is_everything || !changes.tenants.empty()) ++tenants_revision_;
}

// A key is 192 random bits, so the time that its hash takes to find tells nothing of use.
std::shared_ptr<const Key> Directory::find(std::string_view secret, int64_t now) const {
  if (!secret.starts_with(kKeyPrefix)) return nullptr;
  const std::string hash = sha256(secret);
  const std::shared_lock lock(mutex_);
  const auto found = by_hash_.find(hash);
  return found != by_hash_.end() && (found->second->hash == hash || now < found->second->old_until) ? found->second
                                                                                                    : nullptr;
}

size_t Directory::key_count() const {
  const std::shared_lock lock(mutex_);
  return by_id_.size();
}

void Directory::for_each_key(const std::string& after, const std::function<bool(const Key&)>& visit) const {
  const std::shared_lock lock(mutex_);
  for (auto entry = by_id_.upper_bound(after); entry != by_id_.end() && visit(*entry->second);) ++entry;
}

void Directory::add_tenants_to(config::Config& config) const {
  config::Tenancy& tenancy = config.tenancy;
  const std::shared_lock lock(mutex_);
  if (tenancy.stored_revision == tenants_revision_) return;
  tenancy.stored_revision = tenants_revision_;
  // Neither removing the last tenant nor a database that is down may let everyone in.
  tenancy.needs_keys = has_had_tenants_ || (is_loading_ && !tenancy.secret.empty());
  std::erase_if(tenancy.tenants, [](const config::Tenant& tenant) { return tenant.is_stored(); });
  tenancy.index_tenants();
  std::set<TenantId> ids;
  for (const config::Tenant& tenant : tenancy.tenants) ids.insert(tenant.id);
  for (const auto& [name, tenant] : tenants_) {
    if (!tenancy.secret.empty() && !tenancy.by_name.contains(name) && ids.insert(tenant.id).second)
      tenancy.tenants.push_back(tenant);
  }
  tenancy.index_tenants();
  config.scheduling.is_shared = tenancy.tenants.size() > 1;
}

}  // namespace reckon::tenants
