// What all requests share: the current snapshot, and the state that outlives reloads.
#pragma once

#include <memory>
#include <mutex>

#include "api/restore.h"
#include "audit/log.h"
#include "base/budget.h"
#include "base/lru.h"
#include "fleet/monitor.h"
#include "net/tls.h"
#include "policy/analysis.h"
#include "policy/experience.h"
#include "policy/masking.h"
#include "policy/reasoning.h"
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

// What was decided for a conversation's question.
struct Precedent {
  std::string model;
  policy::Choice choice;
};

struct Router {
  static constexpr size_t kRememberedResponses = 100'000;
  static constexpr size_t kRememberedOriginalBytes = 64 * kMiB;

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  void publish(Snapshot next, Instant now);

  // For a request that goes on from a stored response, or with "" for one that does not.
  policy::Placeholders placeholders_after(TenantId tenant, const std::string& response);
  void remember_originals(TenantId tenant, const std::string& response,
                          std::shared_ptr<const api::Originals> originals);

  schedule::Dispatcher dispatcher;
  Statistics statistics;
  audit::Log audit;
  ByteBudget buffered;
  fleet::Monitor* monitor = nullptr;  // Null when not serving.
  policy::Experience experience;
  TenantLru<Precedent> precedents{kRememberedResponses};
  TenantLru<ReplicaId> response_owners{kRememberedResponses};
  TenantLru<std::shared_ptr<const api::Originals>> response_originals{kRememberedOriginalBytes};

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace reckon::router
