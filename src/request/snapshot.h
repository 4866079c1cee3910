// The configuration, the fleet and the trained models at one moment.
#pragma once

#include "analysis/analysis.h"
#include "fleet/catalog.h"
#include "net/tls.h"
#include "tenants/directory.h"

namespace reckon::request {

// Never changes. A request keeps the one that it started with.
struct Snapshot {
  config::Config config;
  fleet::Catalog catalog;
  analysis::Models models;
  net::TlsContext replica_tls;
  // For the tenants that may not use all of the catalog. Those with the same models and pools share one.
  std::unordered_map<TenantId, std::shared_ptr<const fleet::Catalog>> bounded;
  // The same for keys with models of their own. There can be too many of those to make all in advance.
  struct KeyCatalogs {
    std::mutex mutex;
    std::map<std::pair<const fleet::Catalog*, std::vector<std::string>>, fleet::Catalog> made;
  };
  std::shared_ptr<KeyCatalogs> for_keys{};

  // `honours_salts` is asked only where the configuration requires them.
  void set_catalog(fleet::Catalog whole, const std::function<bool(ReplicaId)>& honours_salts);
  [[nodiscard]] const fleet::Catalog& catalog_for(TenantId tenant, const tenants::Key* key = nullptr) const;
};

}  // namespace reckon::request
