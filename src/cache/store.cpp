#include "cache/store.h"

#include <algorithm>

namespace reckon::cache {

void Store::configure(const config::Cache& settings) {
  const std::lock_guard lock(mutex_);
  settings_ = settings;
  if (settings.mode == config::CacheMode::kOff) settings_.size = 0;
  std::vector<TenantId> tenants;
  tenants.reserve(shares_.size());
  for (const auto& [tenant, share] : shares_) tenants.push_back(tenant);
  settings_.tenant_size = std::min(settings_.tenant_size, settings_.size);
  for (const TenantId tenant : tenants) fit_tenant(tenant);
  fit_whole();
}

EntryPtr Store::find(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? *found->second : nullptr;
}

std::shared_ptr<const Neighbours> Store::neighbours(const std::string& partition) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_partition_.find(partition);
  return found != by_partition_.end() ? found->second : nullptr;
}

Store::Holding Store::holding(TenantId tenant) const {
  const std::lock_guard lock(mutex_);
  const auto found = shares_.find(tenant);
  return found != shares_.end() ? Holding{found->second.entries.size(), found->second.bytes} : Holding();
}

void Store::put(EntryPtr entry, Source source) {
  const std::lock_guard lock(mutex_);
  if (entry->bytes() > settings_.tenant_size) return;
  if (by_id_.contains(entry->id)) erase(entry->id);
  if (source == Source::kHere) changes.add({Change::Kind::kStored, entry->id, entry});
  if (!entry->partition.empty()) {
    std::shared_ptr<Neighbours>& neighbours = by_partition_[entry->partition];
    if (!neighbours) neighbours = std::make_shared<Neighbours>();
    neighbours->add(entry);
  }
  const TenantId tenant = entry->tenant;
  Share& share = shares_[tenant];
  share.bytes += entry->bytes();
  bytes_ += entry->bytes();
  const auto place = share.entries.insert(share.entries.end(), std::move(entry));
  by_id_.emplace((*place)->id, place);
  fit_tenant(tenant);
  fit_whole();
}

bool Store::remove(const std::string& id, Source source) {
  const std::lock_guard lock(mutex_);
  if (!by_id_.contains(id)) return false;
  if (source == Source::kHere) changes.add({Change::Kind::kRemoved, id});
  erase(id);
  return true;
}

void Store::forget(TenantId tenant) {
  const std::lock_guard lock(mutex_);
  while (shares_.contains(tenant)) evict_oldest(tenant);
}

void Store::expire(WallTime now) {
  const std::lock_guard lock(mutex_);
  std::vector<EntryPtr> old;
  for (const auto& [tenant, share] : shares_) {
    for (const EntryPtr& entry : share.entries) {
      if (now - entry->stored < settings_.ttl) break;
      old.push_back(entry);
    }
  }
  for (const EntryPtr& entry : old) erase(entry->id);
}

void Store::erase(const std::string& id) {
  const auto place = by_id_.at(id);
  const EntryPtr entry = std::move(*place);  // It keeps `id` alive too.
  by_id_.erase(id);
  if (const auto neighbours = by_partition_.find(entry->partition); neighbours != by_partition_.end()) {
    neighbours->second->remove(*entry);
    if (neighbours->second->empty()) by_partition_.erase(neighbours);
  }
  Share& share = shares_.at(entry->tenant);
  share.bytes -= entry->bytes();
  bytes_ -= entry->bytes();
  share.entries.erase(place);
  if (share.entries.empty()) shares_.erase(entry->tenant);
}

void Store::evict_oldest(TenantId tenant) {
  const std::string& id = shares_.at(tenant).entries.front()->id;
  changes.add({Change::Kind::kEvicted, id});
  erase(id);
}

void Store::fit_tenant(TenantId tenant) {
  while (shares_.contains(tenant) && shares_.at(tenant).bytes > settings_.tenant_size) evict_oldest(tenant);
}

void Store::fit_whole() {
  while (bytes_ > settings_.size)
    evict_oldest(std::ranges::max_element(shares_, {}, [](const auto& one) { return one.second.bytes; })->first);
}

}  // namespace reckon::cache
