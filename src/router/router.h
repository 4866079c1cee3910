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
#include "policy/drift.h"
#include "policy/experience.h"
#include "policy/jwt.h"
#include "policy/masking.h"
#include "policy/quotas.h"
#include "policy/reasoning.h"
#include "policy/rollouts.h"
#include "router/buffer_shares.h"
#include "router/bulletin.h"
#include "router/statistics.h"
#include "router/tracing.h"
#include "schedule/dispatcher.h"
#include "store/orders.h"

namespace reckon::router {

// Never changes. A request keeps the one that it started with.
struct Snapshot {
  config::Config config;
  fleet::Catalog catalog;
  policy::Models models;
  net::TlsContext replica_tls;
  // For the tenants that may not use all of the catalog. Those with the same models and pools share one.
  std::unordered_map<TenantId, std::shared_ptr<const fleet::Catalog>> bounded;

  // `honours_salts` is asked only where the configuration requires them.
  void set_catalog(fleet::Catalog whole, const std::function<bool(ReplicaId)>& honours_salts);
  [[nodiscard]] const fleet::Catalog& catalog_for(TenantId tenant) const {
    return bounded.contains(tenant) ? *bounded.at(tenant) : catalog;
  }
};

// What was decided for a conversation's question.
struct Precedent {
  std::string model;
  policy::Choice choice;
  uint64_t conversation = 0;
};

struct Router {
  static constexpr size_t kRememberedResponses = 100'000;
  static constexpr size_t kRememberedOriginalBytes = 64 * kMiB;

  Router();

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  void publish(Snapshot next, Instant now);

  // Which replica holds a stored response of the decision's tenant.
  void remember_owner(const Decision& decision, const std::string& response);
  std::optional<ReplicaId> owner_of(const Decision& decision, const std::string& response,
                                    const fleet::Catalog& catalog);

  // For a request that goes on from a stored response, or with "" for one that does not.
  policy::Placeholders placeholders_after(TenantId tenant, const std::string& response);
  void remember_originals(TenantId tenant, const std::string& response,
                          std::shared_ptr<const api::Originals> originals);

  schedule::Dispatcher dispatcher;
  Statistics statistics;
  audit::Log audit;
  ByteBudget buffered;
  BufferShares buffer_shares{buffered};
  fleet::Monitor* monitor = nullptr;  // Null when not serving.
  policy::Experience experience;
  policy::Keyring keyring;
  policy::Quotas quotas;
  policy::Trials trials;
  policy::DriftWatch drift;
  store::Orders orders;
  Spans spans;
  Bulletin prompts_sent{256 * kKiB};
  Bulletin responses_stored{kMiB};
  TenantLru<Precedent> precedents{kRememberedResponses};
  TenantLru<uint64_t> response_owners{kRememberedResponses};  // Replicas' identities.
  TenantLru<std::shared_ptr<const api::Originals>> response_originals{kRememberedOriginalBytes};

 private:
  [[nodiscard]] uint64_t digest_of(const Decision& decision, const std::string& response) const;
  void obey(const std::string& key);
  void forget(TenantId tenant);
  void close_replicas(const fleet::Catalog& catalog, schedule::Scheduler& scheduler, Instant now) const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace reckon::router
