// The stored replies of all tenants. Safe to use from many threads.
//
// A tenant that passes its own limit loses its oldest entries. When the whole is full, the tenant that holds the most
// loses its oldest, so no tenant can empty another's share.
#pragma once

#include <list>

#include "cache/change_queue.h"
#include "cache/neighbours.h"
#include "config/cache.h"

namespace reckon::cache {

class Store {
 public:
  struct Holding {
    size_t entries = 0;
    size_t bytes = 0;
  };
  // A change that comes from another router is not passed on again.
  enum class Source : uint8_t { kHere, kPeer };

  void configure(const config::Cache& settings);

  [[nodiscard]] EntryPtr find(const std::string& id) const;
  [[nodiscard]] std::shared_ptr<const Neighbours> neighbours(const std::string& partition) const;  // Null if empty.
  [[nodiscard]] Holding holding(TenantId tenant) const;

  void put(EntryPtr entry, Source source = Source::kHere);
  bool remove(const std::string& id, Source source = Source::kHere);  // False if it was not here.
  void forget(TenantId tenant);
  // Frees the entries that are too old. Until then, it is for the caller not to serve one.
  void expire(WallTime now);

  ChangeQueue changes;

 private:
  struct Share {
    std::list<EntryPtr> entries;  // The oldest first.
    size_t bytes = 0;
  };

  void erase(const std::string& id);
  void evict_oldest(TenantId tenant);
  void fit_tenant(TenantId tenant);
  void fit_whole();

  mutable std::mutex mutex_;
  config::Cache settings_;
  size_t bytes_ = 0;
  std::unordered_map<TenantId, Share> shares_;
  std::unordered_map<std::string, std::list<EntryPtr>::iterator> by_id_;
  std::unordered_map<std::string, std::shared_ptr<Neighbours>> by_partition_;
};

}  // namespace reckon::cache
