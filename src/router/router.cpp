#include "router/router.h"

namespace reckon::router {

std::shared_ptr<const Snapshot> Router::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

policy::Placeholders Router::placeholders_after(TenantId tenant, const std::string& response) {
  if (response.empty()) return policy::Placeholders();
  const auto earlier = response_originals.find(response_originals.key(tenant, response)).value_or(nullptr);
  // A stored conversation whose placeholders are forgotten must not have their numbers given out again.
  return policy::Placeholders(earlier.get(), earlier ? 1 : 1000 + hash64(response) % 900'000);
}

void Router::remember_originals(TenantId tenant, const std::string& response,
                                std::shared_ptr<const api::Originals> originals) {
  size_t bytes = 0;
  for (const auto& [name, value] : *originals) bytes += 2 * sizeof(std::string) + name.size() + value.size();
  response_originals.put(response_originals.key(tenant, response), std::move(originals), bytes);
}

void Router::publish(Snapshot next, Instant now) {
  std::vector<schedule::Scheduler::Member> replicas;
  for (const auto& [id, replica] : next.catalog.replicas()) replicas.emplace_back(id, hash64(replica.name));
  buffered.set_limit(next.config.limits.buffered_total);
  dispatcher.set_retries(next.config.retries);
  std::shared_ptr<const Snapshot> other = std::make_shared<Snapshot>(std::move(next));
  // In one step, so that a request which finds its replicas gone also finds the snapshot that replaced them.
  dispatcher.with([&](schedule::Scheduler& scheduler) {
    scheduler.configure(other->config.scheduling, other->config.health, replicas, now);
    const std::lock_guard lock(mutex_);
    snapshot_.swap(other);
  });
}

}  // namespace reckon::router
