#include "cache/in_flight.h"

namespace reckon::cache {

InFlight::Ticket::Ticket(InFlight& all, std::string id, std::function<void(bool)> on_end)
    : all_(all), id_(std::move(id)) {
  const std::lock_guard lock(all_.mutex_);
  const auto [waiters, is_new] = all_.by_id_.try_emplace(id_);
  leads_ = is_new;
  if (!leads_) waiters->second.emplace(this, std::move(on_end));
}

InFlight::Ticket::~Ticket() {
  std::unique_lock lock(all_.mutex_);
  const auto found = all_.by_id_.find(id_);
  if (found == all_.by_id_.end()) return;
  found->second.erase(this);
  if (!leads_) return;
  const Waiters waiters = std::move(all_.by_id_.extract(found).mapped());
  lock.unlock();
  for (const auto& [ticket, on_end] : waiters) on_end(was_abandoned_);
}

}  // namespace reckon::cache
