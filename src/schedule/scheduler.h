// Chooses the replica for each request, and queues requests while their replicas are full.
// It reads no clock, does no I/O and takes no lock, so a simulation can run it as it is.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/ids.h"
#include "config/config.h"

namespace reckon::schedule {

struct Demand {
  TenantId tenant = TenantId::kAnonymous;
  std::vector<ReplicaId> candidates;
  size_t prompt_tokens = 0;
  // With no healthy candidate, try one that is down: it may be back, and the only other answer is an error.
  bool last_resort = false;
};

enum class Ticket : uint64_t {};

struct Placement {
  enum class State : uint8_t { kQueued, kPlaced, kNoReplica, kQueueFull, kWaitedTooLong };

  Ticket ticket{};
  State state = State::kQueued;
  ReplicaId replica{};
};

// What the end of a request says about its replica. A 4xx is the client's doing, so the replica served it.
enum class Verdict : uint8_t { kServed, kFailed, kUnreachable };

class Scheduler {
 public:
  struct ReplicaState {
    bool healthy = true;
    bool retired = false;
    size_t failures = 0;
    Instant ejected_until;
    size_t in_flight = 0;
    size_t prefilling = 0;
    size_t tokens = 0;
    uint64_t last_pick = 0;

    [[nodiscard]] bool is_available(Instant now) const { return healthy && !retired && now >= ejected_until; }
  };

  // Replicas that are left out get nothing new, and are forgotten once their requests end.
  void configure(const config::Scheduling& scheduling, const config::Health& health,
                 const std::vector<ReplicaId>& replicas, Instant now);
  void set_health(ReplicaId replica, bool healthy, Instant now);

  // A queued or placed ticket must be ended by finish() or cancel().
  Placement submit(Demand demand, Instant now);
  void first_token(Ticket ticket);
  void progress(Ticket ticket, size_t new_tokens);
  void finish(Ticket ticket, Verdict verdict, Instant now);
  void cancel(Ticket ticket, Instant now);

  // When wake() must next be called, if anything is queued.
  [[nodiscard]] std::optional<Instant> next_wakeup() const;
  void wake(Instant now);

  // What became of queued tickets since the last call.
  std::vector<Placement> take_resolved() { return std::exchange(resolved_, {}); }

  [[nodiscard]] const std::map<ReplicaId, ReplicaState>& replicas() const { return replicas_; }
  // From 0 while these replicas have room to 1 when requests are piling up.
  [[nodiscard]] double saturation(const std::vector<ReplicaId>& replicas) const {
    return std::min(1.0, static_cast<double>(queue_.size()) / static_cast<double>(4 * replicas.size()));
  }
  [[nodiscard]] size_t queued() const { return queue_.size(); }

 private:
  struct Flight {
    ReplicaId replica;
    size_t tokens;
    bool prefilling = true;
  };

  struct Waiting {
    Ticket ticket;
    Demand demand;
    Instant deadline;
  };

  [[nodiscard]] bool is_better(const ReplicaState& a, const ReplicaState& b) const;
  Placement try_place(Ticket ticket, const Demand& demand, Instant now);
  void serve_queue(Instant now, const ReplicaState* freed = nullptr);
  void judge(ReplicaState& replica, Verdict verdict, Instant now) const;

  config::Scheduling settings_;
  config::Health health_;
  std::map<ReplicaId, ReplicaState> replicas_;
  std::unordered_map<Ticket, Flight> flights_;
  std::list<Waiting> queue_;
  std::vector<Placement> resolved_;
  uint64_t tickets_ = 0;
  uint64_t picks_ = 0;
};

}  // namespace reckon::schedule
