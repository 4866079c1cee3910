// What all requests share: the current snapshot, and the state that outlives reloads.
#pragma once

#include <memory>
#include <mutex>

#include "api/restore.h"
#include "audit/log.h"
#include "base/budget.h"
#include "base/lru.h"
#include "cache/checks.h"
#include "cache/in_flight.h"
#include "cache/store.h"
#include "cluster/database_sync.h"
#include "cluster/peer_outbox.h"
#include "fleet/monitor.h"
#include "guards/masking.h"
#include "reasoning/memory.h"
#include "request/background_slots.h"
#include "request/snapshot.h"
#include "rollouts/canary_analysis.h"
#include "schedule/dispatcher.h"
#include "store/overrides.h"
#include "telemetry/metrics.h"
#include "telemetry/prompt_drift.h"
#include "telemetry/tracing.h"
#include "tenants/buffer_shares.h"
#include "tenants/jwt.h"
#include "tenants/quotas.h"
#include "tools/selection.h"

namespace reckon::request {

struct Router {
  static constexpr size_t kRememberedResponses = 100'000;
  static constexpr size_t kRememberedMaskedBytes = 64 * kMiB;

  Router();

  [[nodiscard]] std::shared_ptr<const Snapshot> snapshot() const;
  void publish(Snapshot next, Instant now);

  // Which replica holds a stored response of the decision's tenant.
  void remember_owner(const Decision& decision, const std::string& response, const std::string& replica);
  std::optional<ReplicaId> owner_of(const Decision& decision, const std::string& response,
                                    const fleet::Catalog& catalog);

  // For a request that goes on from a stored response, or with "" for one that does not.
  guards::Placeholders placeholders_after(TenantId tenant, const std::string& response);
  void remember_masked(TenantId tenant, const std::string& response, std::shared_ptr<const api::MaskedValues> masked);

  schedule::Dispatcher dispatcher;
  telemetry::Metrics metrics;
  audit::Log audit;
  ByteBudget buffered;
  tenants::BufferShares buffer_shares{buffered};
  fleet::Monitor* monitor = nullptr;  // Null when not serving.
  reasoning::Memory reasoning;
  cache::Store cache;
  cache::InFlight cache_calls;
  cache::Checks cache_checks;
  tools::Memory tools;
  BackgroundSlots background;
  tenants::Keyring keyring;
  tenants::Quotas quotas;
  tenants::Directory directory;
  usage::Ledger ledger;
  cluster::DatabaseSync database{directory, ledger};
  rollouts::CanaryAnalysis canary_analysis;
  telemetry::DriftDetector drift;
  store::OperatorOverrides overrides;
  telemetry::Spans spans;
  cluster::PeerOutbox prompts_sent{256 * kKiB};
  cluster::PeerOutbox responses_stored{kMiB};
  TenantLru<uint64_t> response_owners{kRememberedResponses};  // Replicas' identities.
  TenantLru<std::shared_ptr<const api::MaskedValues>> masked_by_response{kRememberedMaskedBytes};

 private:
  [[nodiscard]] uint64_t digest_of(const Decision& decision, const std::string& response) const;
  void apply_override(const std::string& key);
  void forget(TenantId tenant);
  void apply_admin_states(const fleet::Catalog& catalog, schedule::Scheduler& scheduler, Instant now) const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
};

}  // namespace reckon::request
