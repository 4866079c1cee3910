#include "schedule/scheduler.h"

#include <algorithm>
#include <tuple>

namespace reckon::schedule {
namespace {

using State = Placement::State;

// Lower is preferred. Ejected replicas still serve when no other can, so that a request which fails everywhere
// cannot empty the fleet.
enum class Standing : uint8_t { kAvailable, kEjected, kDown, kUnusable };

Standing standing_of(const Scheduler::ReplicaState& replica, bool last_resort, Instant now) {
  if (replica.is_available(now)) return Standing::kAvailable;
  if (replica.healthy) return Standing::kEjected;
  return last_resort ? Standing::kDown : Standing::kUnusable;
}

}  // namespace

void Scheduler::configure(const config::Scheduling& scheduling, const config::Health& health,
                          const std::vector<ReplicaId>& replicas, Instant now) {
  settings_ = scheduling;
  health_ = health;
  for (auto& [id, replica] : replicas_) replica.retired = true;
  for (const ReplicaId id : replicas) replicas_[id].retired = false;
  std::erase_if(replicas_, [](const auto& entry) { return entry.second.retired && entry.second.in_flight == 0; });
  serve_queue(now);
}

void Scheduler::set_health(ReplicaId replica, bool healthy, Instant now) {
  const auto found = replicas_.find(replica);
  if (found != replicas_.end() && std::exchange(found->second.healthy, healthy) != healthy) serve_queue(now);
}

bool Scheduler::is_better(const ReplicaState& a, const ReplicaState& b) const {
  if (settings_.policy == config::Policy::kRoundRobin) return a.last_pick < b.last_pick;
  return std::tie(a.in_flight, a.prefilling, a.tokens, a.last_pick) <
         std::tie(b.in_flight, b.prefilling, b.tokens, b.last_pick);
}

Placement Scheduler::try_place(Ticket ticket, const Demand& demand, Instant now) {
  Standing best_standing = Standing::kUnusable;
  auto best = replicas_.end();
  for (const ReplicaId id : demand.candidates) {
    const auto replica = replicas_.find(id);
    if (replica == replicas_.end() || replica->second.retired) continue;
    const Standing standing = standing_of(replica->second, demand.last_resort, now);
    if (standing > best_standing || standing == Standing::kUnusable) continue;
    if (standing < std::exchange(best_standing, standing)) best = replicas_.end();
    if (replica->second.in_flight >= settings_.max_in_flight) continue;
    if (best == replicas_.end() || is_better(replica->second, best->second)) best = replica;
  }
  if (best == replicas_.end())
    return {ticket, best_standing == Standing::kUnusable ? State::kNoReplica : State::kQueued};
  ReplicaState& replica = best->second;
  ++replica.in_flight;
  ++replica.prefilling;
  replica.tokens += demand.prompt_tokens;
  replica.last_pick = ++picks_;
  flights_.emplace(ticket, Flight{best->first, demand.prompt_tokens});
  return {ticket, State::kPlaced, best->first};
}

Placement Scheduler::submit(Demand demand, Instant now) {
  wake(now);
  Placement placement = try_place(Ticket{++tickets_}, demand, now);
  if (placement.state == State::kQueued && queue_.size() >= settings_.queue) placement.state = State::kQueueFull;
  if (placement.state == State::kQueued)
    queue_.push_back({placement.ticket, std::move(demand), now + settings_.queue_wait});
  return placement;
}

// First come, first served. If room was made on one replica only, it stops once that is taken.
void Scheduler::serve_queue(Instant now, const ReplicaState* freed) {
  for (auto waiting = queue_.begin(); waiting != queue_.end();) {
    if (freed != nullptr && freed->in_flight >= settings_.max_in_flight) return;
    Placement placement = try_place(waiting->ticket, waiting->demand, now);
    if (placement.state == State::kQueued && now >= waiting->deadline) placement.state = State::kWaitedTooLong;
    if (placement.state == State::kQueued) {
      ++waiting;
    } else {
      resolved_.push_back(placement);
      waiting = queue_.erase(waiting);
    }
  }
}

void Scheduler::first_token(Ticket ticket) {
  const auto flight = flights_.find(ticket);
  if (flight != flights_.end() && std::exchange(flight->second.prefilling, false))
    --replicas_[flight->second.replica].prefilling;
}

void Scheduler::progress(Ticket ticket, size_t new_tokens) {
  const auto flight = flights_.find(ticket);
  if (flight == flights_.end()) return;
  flight->second.tokens += new_tokens;
  replicas_[flight->second.replica].tokens += new_tokens;
}

void Scheduler::judge(ReplicaState& replica, Verdict verdict, Instant now) const {
  replica.failures = verdict == Verdict::kServed ? 0 : replica.failures + 1;
  if (verdict == Verdict::kUnreachable) replica.healthy = false;  // Until its next good probe.
  if (verdict == Verdict::kFailed && replica.failures >= health_.failures)
    replica.ejected_until = now + health_.ejection;
}

void Scheduler::finish(Ticket ticket, Verdict verdict, Instant now) {
  if (const auto flight = flights_.find(ticket); flight != flights_.end())
    judge(replicas_[flight->second.replica], verdict, now);
  cancel(ticket, now);
}

void Scheduler::cancel(Ticket ticket, Instant now) {
  const auto flight = flights_.extract(ticket);
  if (!flight) {
    queue_.remove_if([&](const Waiting& waiting) { return waiting.ticket == ticket; });
    return;
  }
  ReplicaState& replica = replicas_[flight.mapped().replica];
  --replica.in_flight;
  replica.prefilling -= flight.mapped().prefilling ? 1 : 0;
  replica.tokens -= flight.mapped().tokens;
  serve_queue(now, &replica);
  if (replica.retired && replica.in_flight == 0) replicas_.erase(flight.mapped().replica);
}

std::optional<Instant> Scheduler::next_wakeup() const {
  return queue_.empty() ? std::nullopt : std::optional(queue_.front().deadline);
}

void Scheduler::wake(Instant now) {
  if (!queue_.empty() && now >= queue_.front().deadline) serve_queue(now);
}

}  // namespace reckon::schedule
