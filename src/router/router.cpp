#include "router/router.h"

namespace reckon::router {

std::shared_ptr<const Snapshot> Router::snapshot() const {
  const std::lock_guard lock(mutex_);
  return snapshot_;
}

void Router::publish(Snapshot next, Instant now) {
  std::vector<ReplicaId> replicas;
  for (const auto& [id, replica] : next.catalog.replicas()) replicas.push_back(id);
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
