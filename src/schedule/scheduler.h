// Chooses the replica for each request. Its one queue holds requests that wait for room, for a better replica, or for
// their tenant's turn. It reads no clock, does no I/O and takes no lock, so the simulator runs it as it is.
#pragma once

#include <functional>
#include <unordered_map>

#include "config/config.h"
#include "schedule/fairness.h"
#include "schedule/picker.h"
#include "schedule/replica.h"

namespace reckon::schedule {

class Scheduler {
 public:
  struct Member {
    Member(ReplicaId replica, uint64_t hash = 0)
        : id(replica), identity(hash != 0 ? hash : Random::mix(static_cast<uint64_t>(replica) + 1)) {}
    ReplicaId id;
    uint64_t identity;
  };

  // Replicas that are left out get nothing new, and are forgotten once their requests end.
  void configure(const config::Scheduling& scheduling, const config::Health& health, const std::vector<Member>& members,
                 Instant now);
  void set_health(ReplicaId id, bool healthy, Instant now);
  // It has restarted, or woken from a sleep that dropped its cache.
  void note_empty_cache(ReplicaId id, Instant now);
  void clear_index(ReplicaId id);
  void set_asleep(ReplicaId id, bool asleep);
  void set_admin_state(ReplicaId id, AdminState state, Instant now);
  void take_gauges(ReplicaId id, std::vector<Gauges> ranks, Instant now);
  // Runs change(rank) if there is one, for news of its cache.
  template <class Change>
  void update(RankId id, Change change) {
    Replica* replica = find(id.replica);
    if (replica != nullptr && id.number < replica->ranks().size()) change(*replica->ranks()[id.number]);
  }
  void forget(TenantId tenant);

  // For several routers, which know a rank by its identity.
  void on_placed(std::function<void(const Demand&, uint64_t rank)> tell) { tell_placed_ = std::move(tell); }
  void take_others_prompt(uint64_t rank, std::span<const Block> blocks, TenantId tenant, Instant now);
  void take_others_load(const std::map<uint64_t, size_t>& loads);

  // A queued or placed ticket must be ended by finish() or cancel().
  Placement submit(Demand demand, Instant now);
  void end_remote_prefill(Ticket ticket, bool succeeded, Instant now);  // For a placement that splits.
  void first_token(Ticket ticket, Instant now);
  void progress(Ticket ticket, size_t new_tokens, Instant now);
  void finish(Ticket ticket, Verdict verdict, Instant now, const Counts& counts = {});
  void cancel(Ticket ticket, Instant now);

  // When wake() must next be called, if anything is queued.
  [[nodiscard]] std::optional<Instant> next_wakeup() const {
    return waiting_.empty() ? std::nullopt : std::optional(next_round_);
  }
  void wake(Instant now);
  // What became of queued tickets since the last call.
  std::vector<Placement> take_resolved() { return std::exchange(resolved_, {}); }

  [[nodiscard]] const std::unordered_map<ReplicaId, Replica>& replicas() const { return replicas_; }
  [[nodiscard]] size_t queued() const { return waiting_.size(); }
  [[nodiscard]] size_t queued(uint64_t model, config::Priority priority) const;
  [[nodiscard]] std::vector<ReplicaId> least_loaded(const Demand& demand, size_t most, Instant now);
  // From 0 while one of these has room, to 1 when none has.
  [[nodiscard]] double saturation(const std::vector<ReplicaId>& replicas, Instant now);
  // The mean over their ranks, which rises sooner. It is 1 if none is available.
  [[nodiscard]] double mean_saturation(const std::vector<ReplicaId>& replicas, Instant now);
  // Whether background calls should leave this rank to the clients' requests.
  [[nodiscard]] bool is_needed_by_clients(RankId id, Instant now);

 private:
  struct Waiting {
    Ticket ticket;
    Demand demand;
    Instant since;
    double work = 0;
  };
  // A share's requests for one set of replicas, oldest first.
  using LaneKey = std::pair<ShareId, uint64_t>;
  using Lane = std::list<Waiting>;
  struct Active {
    ReplicaId replica;
    Rank* rank;
    Rank::ActiveRequests::iterator request;
  };

  Replica* find(ReplicaId id);
  Active* find(Ticket ticket, Instant now);
  std::vector<double> saturations(const std::vector<ReplicaId>& replicas, Instant now);
  bool gather(const Demand& demand, std::span<const ReplicaId> candidates, Instant now, std::vector<Option>& options);
  [[nodiscard]] bool gather_options(const Demand& demand, Instant now);
  void count_placed(const Waiting& request, const Picker::Pick& pick, Placement& placement);
  Placement try_place(Waiting& request, Instant now, bool may_hold);
  void enqueue(Waiting request);
  void dequeue(Ticket ticket);
  void resolve(Placement placement, ShareId share);
  bool make_room(ShareId share);
  void serve_queue(Instant now);
  void judge(Replica& replica, Verdict verdict, Instant now);

  config::Scheduling settings_;
  config::Health health_;
  std::unordered_map<ReplicaId, Replica> replicas_;
  std::unordered_map<Ticket, Active> active_;
  std::map<LaneKey, Lane> lanes_;
  std::unordered_map<Ticket, std::pair<LaneKey, Lane::iterator>> waiting_;
  std::map<std::pair<uint64_t, config::Priority>, size_t> queued_by_model_;
  std::map<uint64_t, ReplicaId> by_identity_;  // Of its first rank. The others follow that.
  std::function<void(const Demand&, uint64_t)> tell_placed_;
  Picker picker_;
  Fairness fairness_;
  std::vector<Option> options_;
  std::vector<Option> prefill_options_;
  std::vector<Placement> resolved_;
  Instant next_round_;
  uint64_t tickets_ = 0;
  uint64_t picks_ = 0;
};

}  // namespace reckon::schedule
