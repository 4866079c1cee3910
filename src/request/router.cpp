#include "request/router.h"

#include "base/crypto.h"
#include "base/text.h"

namespace reckon::request {

Router::Router() {
  overrides.on_change([this](const std::string& key) { apply_override(key); });
  dispatcher.with([this](schedule::Scheduler& scheduler) {
    scheduler.on_placed([this](const schedule::Demand& demand, uint64_t rank) {
      prompts_sent.post(demand.tenant, rank, demand.blocks);
    });
  });
}

// The same on every router, and not for a client to aim at. What was stored before a tenant was forgotten has another.
uint64_t Router::digest_of(const Decision& decision, const std::string& response) const {
  return hash64(
      hmac(snapshot()->config.tenancy.secret + overrides.get("epoch/tenant/" + decision.tenant_name), response));
}

void Router::remember_owner(const Decision& decision, const std::string& response, const std::string& replica) {
  const Block item[] = {{digest_of(decision, response), 0}};
  response_owners.put({decision.tenant, item[0].hash}, hash64(replica));
  responses_stored.post(decision.tenant, hash64(replica), item);
}

std::optional<ReplicaId> Router::owner_of(const Decision& decision, const std::string& response,
                                          const fleet::Catalog& catalog) {
  const std::optional<uint64_t> owner = response_owners.find({decision.tenant, digest_of(decision, response)});
  for (const auto& [id, replica] : catalog.replicas()) {
    if (owner == hash64(replica.name)) return id;
  }
  return std::nullopt;
}

void Router::apply_override(const std::string& key) {
  const std::shared_ptr<const Snapshot> current = snapshot();
  if (!current) return;
  constexpr std::string_view kForgetting = "epoch/tenant/";
  const config::Tenant* tenant =
      key.starts_with(kForgetting) ? current->config.tenancy.named(key.substr(kForgetting.size())) : nullptr;
  if (tenant != nullptr) forget(tenant->id);
  if (key.starts_with("replica/"))
    dispatcher.with(
        [&](schedule::Scheduler& scheduler) { apply_admin_states(snapshot()->catalog, scheduler, Clock::now()); });
}

void Router::forget(TenantId tenant) {
  dispatcher.with([&](schedule::Scheduler& scheduler) { scheduler.forget(tenant); });
  reasoning.forget(tenant);
  drift.forget(tenant);
  response_owners.forget(tenant);
  masked_by_response.forget(tenant);
  cache.forget(tenant);
  cache_checks.forget(tenant);
  tools.forget(tenant);
  const analysis::Models models = snapshot()->models;
  if (models.embedder) models.embedder->forget(tenant);
  if (!models.classifier) return;
  models.classifier->forget(tenant);
  models.scans->remembered.forget(tenant);
}

void Router::apply_admin_states(const fleet::Catalog& catalog, schedule::Scheduler& scheduler, Instant now) const {
  using schedule::AdminState;
  for (const auto& [id, replica] : catalog.replicas()) {
    const std::string value = overrides.get("replica/" + replica.name);
    const AdminState admin_state = value == "drained" ? AdminState::kDrained : AdminState::kQuarantined;
    scheduler.set_admin_state(id, value.empty() ? AdminState::kOpen : admin_state, now);
  }
}

std::shared_ptr<const Snapshot> Router::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

guards::Placeholders Router::placeholders_after(TenantId tenant, const std::string& response) {
  if (response.empty()) return guards::Placeholders();
  const auto earlier =
      masked_by_response.find(masked_by_response.key(SaltedTenant(tenant), response)).value_or(nullptr);
  // A stored conversation whose placeholders are forgotten must not have their numbers given out again.
  return guards::Placeholders(earlier.get(), earlier ? 1 : 1000 + hash64(response) % 900'000);
}

void Router::remember_masked(TenantId tenant, const std::string& response,
                             std::shared_ptr<const api::MaskedValues> masked) {
  size_t bytes = 0;
  for (const auto& [name, value] : *masked) bytes += 2 * sizeof(std::string) + name.size() + value.size();
  masked_by_response.put(masked_by_response.key(SaltedTenant(tenant), response), std::move(masked), bytes);
}

void Router::publish(Snapshot next, Instant now) {
  std::vector<schedule::Scheduler::Member> replicas;
  for (const auto& [id, replica] : next.catalog.replicas()) replicas.emplace_back(id, hash64(replica.name));
  buffer_shares.set_limit(next.config.limits.buffered_total);
  dispatcher.set_retries(next.config.retries);
  cache.configure(next.config.cache);
  std::shared_ptr<const Snapshot> other = std::make_shared<Snapshot>(std::move(next));
  // In one step, so that a request which finds its replicas gone also finds the snapshot that replaced them.
  dispatcher.with([&](schedule::Scheduler& scheduler) {
    scheduler.configure(other->config.scheduling, other->config.health, replicas, now);
    apply_admin_states(other->catalog, scheduler, now);
    const std::lock_guard lock(mutex_);
    snapshot_.swap(other);
  });
}

}  // namespace reckon::request
