// The configuration, the fleet and the trained models at one moment.
#pragma once

#include "analysis/analysis.h"
#include "fleet/catalog.h"
#include "net/tls.h"

namespace reckon::request {

// Never changes. A request keeps the one that it started with.
struct Snapshot {
  config::Config config;
  fleet::Catalog catalog;
  analysis::Models models;
  net::TlsContext replica_tls;
  // For the tenants that may not use all of the catalog. Those with the same models and pools share one.
  std::unordered_map<TenantId, std::shared_ptr<const fleet::Catalog>> bounded;

  // `honours_salts` is asked only where the configuration requires them.
  void set_catalog(fleet::Catalog whole, const std::function<bool(ReplicaId)>& honours_salts);
  [[nodiscard]] const fleet::Catalog& catalog_for(TenantId tenant) const {
    return bounded.contains(tenant) ? *bounded.at(tenant) : catalog;
  }
};

}  // namespace reckon::request
