// What all requests share: the current snapshot, and the state that outlives reloads.
#pragma once

#include <memory>
#include <mutex>

#include "api/restore.h"
#include "audit/log.h"
#include "base/budget.h"
#include "base/lru.h"
#include "fleet/catalog.h"
#include "net/tls.h"
#include "policy/analysis.h"
#include "router/statistics.h"
#include "schedule/dispatcher.h"

namespace reckon::router {

// Never changes. A request keeps the one that it started with.
struct Snapshot {
  config::Config config;
  fleet::Catalog catalog;
  policy::Models models;
  net::TlsContext replica_tls;
};

struct Router {
  static constexpr size_t kRememberedResponses = 100'000;
  static constexpr size_t kRememberedOriginalBytes = 64 * kMiB;

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  void publish(Snapshot next, Instant now);

  schedule::Dispatcher dispatcher;
  Statistics statistics;
  audit::Log audit;
  ByteBudget buffered;
  TenantLru<ReplicaId> response_owners{kRememberedResponses};
  TenantLru<std::shared_ptr<const api::Originals>> response_originals{kRememberedOriginalBytes};

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace reckon::router
