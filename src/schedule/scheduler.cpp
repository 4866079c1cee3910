#include "schedule/scheduler.h"

#include <algorithm>
#include <queue>

namespace reckon::schedule {
namespace {

using State = Placement::State;

constexpr Duration kBetweenRounds = 20ms;
// Of each lane, in a round. Requests further back get their turn as these go.
constexpr size_t kMostTried = 32;
constexpr size_t kPicksPerFading = 256;
// After a shorter absence, a warm-up would only keep a replica's conversations from their cache.
constexpr Duration kLongAbsence = 10s;

// Background calls start only on a replica whose saturation is under this.
constexpr double kMostSpareSaturation = 0.5;

// Lower is preferred. Ejected replicas still serve when no other can, so that a request which fails everywhere
// cannot empty the fleet.
enum class Availability : uint8_t { kAvailable, kAvoided, kEjected, kDown, kUnusable };

Availability availability_of(ReplicaId id, const Replica& replica, const Demand& demand, Instant now) {
  if (replica.is_available(now))
    return std::ranges::count(demand.avoided, id) > 0 ? Availability::kAvoided : Availability::kAvailable;
  if (replica.retired || replica.asleep ||
      replica.admin_state > (demand.needs_its_replica ? AdminState::kDrained : AdminState::kOpen))
    return Availability::kUnusable;
  if (replica.healthy) return Availability::kEjected;
  return demand.last_resort ? Availability::kDown : Availability::kUnusable;
}

double time_of(Instant now) { return seconds(now.time_since_epoch()); }

}  // namespace

Replica* Scheduler::find(ReplicaId id, Instant now) {
  const auto found = replicas_.find(id);
  if (found == replicas_.end()) return nullptr;
  found->second.advance(time_of(now));
  return &found->second;
}

void Scheduler::configure(const config::Scheduling& scheduling, const config::Health& health,
                          const std::vector<Member>& members, Instant now) {
  settings_ = scheduling;
  health_ = health;
  for (auto& [id, replica] : replicas_) replica.retired = true;
  by_identity_.clear();
  for (const Member& member : members) {
    by_identity_[member.identity] = member.id;
    const auto [entry, is_new] = replicas_.try_emplace(member.id);
    Replica& replica = entry->second;
    replica.retired = false;
    replica.identity = member.identity;
    replica.set_cache_size(settings_.cache_tokens);
    if (is_new && picks_ > 0) replica.warming_since = time_of(now);
  }
  std::erase_if(replicas_, [](const auto& entry) { return entry.second.retired && entry.second.in_flight() == 0; });
  serve_queue(now);
}

// Having been down says nothing of its cache, so the index stays.
void Scheduler::set_health(ReplicaId id, bool healthy, Instant now) {
  Replica* replica = find(id, now);
  if (replica == nullptr || std::exchange(replica->healthy, healthy) == healthy) return;
  if (!healthy) replica->down_since = now;
  const bool is_cold = now - replica->down_since >= kLongAbsence || replica->index().tokens() == 0;
  if (healthy && is_cold && picks_ > 0) replica->warming_since = time_of(now);
  serve_queue(now);
}

void Scheduler::note_empty_cache(ReplicaId id, Instant now) {
  Replica* replica = find(id, now);
  if (replica == nullptr) return;
  replica->index().clear();
  if (picks_ > 0) replica->warming_since = time_of(now);
}

void Scheduler::forget(TenantId tenant) {
  picker_.forget(tenant);
  for (auto& [id, replica] : replicas_) replica.index().forget(tenant);
  // Its queued requests were hashed under the old salt, so they must leave no trace when they are placed.
  for (auto lane = lanes_.lower_bound({tenant, 0}); lane != lanes_.end() && lane->first.first == tenant; ++lane) {
    for (Waiting& request : lane->second) {
      request.demand.blocks.clear();
      request.demand.opening = request.demand.head = request.demand.session = 0;
    }
  }
}

void Scheduler::take_others_prompt(uint64_t replica, std::span<const Block> blocks, TenantId tenant, Instant now) {
  if (by_identity_.contains(replica)) find(by_identity_[replica], now)->add_others_prompt(blocks, tenant);
}

void Scheduler::take_others_load(const std::map<uint64_t, size_t>& loads) {
  for (auto& [id, replica] : replicas_)
    replica.others_load = loads.contains(replica.identity) ? loads.at(replica.identity) : 0;
}

std::vector<ReplicaId> Scheduler::least_loaded(const Demand& demand, size_t most, Instant now) {
  std::vector<ReplicaId> ids;
  if (!gather_options(demand, now)) return ids;
  std::ranges::sort(options_, {}, [](const Option& option) { return option.replica->load(); });
  for (const Option& option : options_) {
    if (ids.size() < most) ids.push_back(option.id);
  }
  return ids;
}

// False if no candidate could serve even with room.
bool Scheduler::gather_options(const Demand& demand, Instant now) {
  Availability best = Availability::kUnusable;
  options_.clear();
  for (const ReplicaId id : demand.candidates) {
    Replica* replica = find(id, now);
    const Availability availability =
        replica != nullptr ? availability_of(id, *replica, demand, now) : Availability::kUnusable;
    if (availability > best || availability == Availability::kUnusable) continue;
    if (availability < std::exchange(best, availability)) options_.clear();
    options_.push_back({id, replica});
  }
  if (demand.is_dry_run || demand.is_under_way) return best != Availability::kUnusable;
  fairness_.restrict(demand.tenant, options_, settings_, time_of(now));
  if (demand.is_background)
    std::erase_if(options_, [&](const Option& option) {
      return saturation_of(*option.replica, settings_) >= kMostSpareSaturation;
    });
  std::erase_if(options_, [&](const Option& option) { return option.replica->in_flight() >= settings_.max_in_flight; });
  return best != Availability::kUnusable;
}

Placement Scheduler::try_place(Waiting& request, Instant now, bool may_hold) {
  const Demand& demand = request.demand;
  if (!gather_options(demand, now)) return {request.ticket, State::kNoReplica};
  if (options_.empty()) return {request.ticket, State::kQueued};
  const Duration waited = now - request.since;
  const Picker::Pick pick = picker_.pick(settings_, demand, options_, time_of(now), seconds(waited));
  request.work = pick.option->work;
  if (may_hold && pick.is_worth_holding && waited + kBetweenRounds < std::min(settings_.hold, settings_.queue_wait))
    return {request.ticket, State::kQueued};

  Replica& replica = *pick.option->replica;
  Placement placement{request.ticket,
                      State::kPlaced,
                      pick.option->id,
                      pick.reason,
                      static_cast<size_t>(replica.cached_tokens(demand, pick.option->match)),
                      static_cast<size_t>(replica.prompt_tokens(demand)),
                      0,
                      waited};
  if (demand.is_dry_run) return placement;
  const auto active = replica.add(demand, request.ticket, pick.option->match);
  active_.try_emplace(request.ticket, pick.option->id, active);
  placement.entry = active->entry;
  replica.last_pick = ++picks_;
  if (!demand.is_background) picker_.remember(demand, pick);
  if (tell_placed_) tell_placed_(demand, replica.identity);
  if (!demand.is_background)
    fairness_.placed(demand, active->fresh, replica.timing().prefill(active->fresh, active->cached));
  if (picks_ % kPicksPerFading == 0) {
    const double factor = 1 - 1 / (1.5 + static_cast<double>(replicas_.size()) / 4);
    picker_.fade(factor);
    for (auto& [id, other] : replicas_) other.fade_picks(factor);
  }
  return placement;
}

Placement Scheduler::submit(Demand demand, Instant now) {
  Waiting request{Ticket{++tickets_}, std::move(demand), now};
  if (request.demand.is_dry_run) return try_place(request, now, /*may_hold=*/false);
  wake(now);
  const TenantId tenant = request.demand.tenant;
  fairness_.arrived(request.demand, time_of(now));
  // Behind a long queue of its own tenant's, it does not get to try first.
  const bool may_queue = !request.demand.is_background;
  const bool has_space = may_queue && waiting_.size() < settings_.queue;
  Placement placement{request.ticket};
  const bool is_under_way = request.demand.is_under_way;
  if (is_under_way || fairness_.waiting(tenant) < kMostTried || !lanes_.contains({tenant, request.demand.lane()}))
    placement = try_place(request, now, has_space && !is_under_way);
  if (placement.state == State::kQueued && !has_space && !(may_queue && make_room(tenant)))
    placement.state = State::kQueueFull;
  if (placement.state == State::kQueued) {
    if (waiting_.empty()) next_round_ = now + kBetweenRounds;
    enqueue(std::move(request));
  } else if (placement.state != State::kPlaced) {
    fairness_.ended(tenant);
  }
  return placement;
}

void Scheduler::enqueue(Waiting request) {
  const LaneKey key{request.demand.tenant, request.demand.lane()};
  const Ticket ticket = request.ticket;
  Lane& lane = lanes_[key];
  waiting_.try_emplace(ticket, key, lane.insert(lane.end(), std::move(request)));
  fairness_.set_waiting(key.first, 1);
}

void Scheduler::dequeue(Ticket ticket) {
  const auto [key, place] = waiting_.extract(ticket).mapped();
  const auto lane = lanes_.find(key);
  lane->second.erase(place);
  if (lane->second.empty()) lanes_.erase(lane);
  fairness_.set_waiting(key.first, -1);
}

void Scheduler::resolve(Placement placement, TenantId tenant) {
  dequeue(placement.ticket);
  if (placement.state != State::kPlaced) fairness_.ended(tenant);
  resolved_.push_back(placement);
}

// In a full queue, the tenant with the most in it gives up its newest.
bool Scheduler::make_room(TenantId tenant) {
  const auto longest = std::ranges::max_element(lanes_, {}, [](const auto& lane) { return lane.second.size(); });
  if (longest == lanes_.end() || longest->second.size() <= fairness_.waiting(tenant) + 1) return false;
  resolve({longest->second.back().ticket, State::kQueueFull}, longest->first.first);
  return true;
}

// The tenant that has had the least goes next. Of its requests the shortest is tried first, but waiting makes up for
// length.
void Scheduler::serve_queue(Instant now) {
  next_round_ = now + kBetweenRounds;
  std::vector<std::pair<LaneKey, std::vector<Waiting*>>> turns;
  for (auto& [key, lane] : lanes_) {
    std::vector<Waiting*>& tried = turns.emplace_back(key, std::vector<Waiting*>()).second;
    for (auto request = lane.begin(); request != lane.end() && tried.size() < kMostTried; ++request)
      tried.push_back(&*request);
    std::ranges::stable_sort(tried, {}, [&](const Waiting* request) {
      return now - request->since >= settings_.hold ? -seconds(now - request->since) - 1e6
                                                    : urgency(request->work, seconds(now - request->since));
    });
    std::ranges::reverse(tried);
  }
  const size_t before = waiting_.size();
  // What a tenant has been served only grows, so a lane whose figure is out of date goes back in with the new one.
  using Rank = std::pair<double, size_t>;
  std::priority_queue<Rank, std::vector<Rank>, std::greater<>> ranks;
  for (size_t i = 0; i < turns.size(); ++i) ranks.emplace(fairness_.served(turns[i].first.first), i);
  while (!ranks.empty()) {
    const auto [served, index] = ranks.top();
    ranks.pop();
    auto& [key, tried] = turns[index];
    if (fairness_.served(key.first) > served) {
      ranks.emplace(fairness_.served(key.first), index);
      continue;
    }
    Waiting& request = *tried.back();
    tried.pop_back();
    Placement placement = try_place(request, now, /*may_hold=*/true);
    if (placement.state == State::kQueued && now - request.since >= settings_.queue_wait)
      placement.state = State::kWaitedTooLong;
    const bool is_stuck = placement.state == State::kQueued && options_.empty();
    if (placement.state != State::kQueued) resolve(placement, key.first);
    if (!is_stuck && !tried.empty()) ranks.emplace(served, index);
  }
  if (before - waiting_.size() >= kMostTried / 2) next_round_ = now;
}

void Scheduler::wake(Instant now) {
  if (!waiting_.empty() && now >= next_round_) serve_queue(now);
}

void Scheduler::first_token(Ticket ticket, Instant now) {
  const auto active = active_.find(ticket);
  if (active != active_.end()) find(active->second.first, now)->first_token(*active->second.second);
}

void Scheduler::progress(Ticket ticket, size_t new_tokens, Instant now) {
  const auto active = active_.find(ticket);
  if (active == active_.end()) return;
  find(active->second.first, now)->progress(*active->second.second, new_tokens);
  if (!active->second.second->is_background)
    fairness_.generated(active->second.second->tenant, static_cast<double>(new_tokens));
}

void Scheduler::judge(Replica& replica, Verdict verdict, Instant now) {
  replica.failures = verdict == Verdict::kServed ? 0 : replica.failures + 1;
  // It stays down until its next good probe.
  if (verdict == Verdict::kUnreachable && std::exchange(replica.healthy, false)) replica.down_since = now;
  if (verdict == Verdict::kFailed && replica.failures >= health_.failures)
    replica.ejected_until = now + health_.ejection;
}

void Scheduler::finish(Ticket ticket, Verdict verdict, Instant now, const Counts& counts) {
  if (const auto found = active_.find(ticket); found != active_.end()) {
    Replica& replica = *find(found->second.first, now);
    ActiveRequest& active = *found->second.second;
    // A request that no client sent may fail for reasons of its own, and must not get a replica ejected.
    if (!active.is_background) judge(replica, verdict, now);
    if (verdict == Verdict::kServed && counts.output && !active.is_background) {
      picker_.learn_length(active.thinks, static_cast<double>(*counts.output));
      fairness_.generated(active.tenant, std::max(0.0, static_cast<double>(*counts.output) - active.tokens));
    }
    if (verdict == Verdict::kServed) replica.learn(active, counts);
  }
  cancel(ticket, now);
}

void Scheduler::cancel(Ticket ticket, Instant now) {
  if (const auto queued = waiting_.find(ticket); queued != waiting_.end()) {
    const TenantId tenant = queued->second.first.first;
    dequeue(ticket);
    return fairness_.ended(tenant);
  }
  const auto active = active_.extract(ticket);
  if (!active) return;
  const auto [id, place] = active.mapped();
  Replica& replica = *find(id, now);
  const bool was_full = replica.in_flight() >= settings_.max_in_flight;
  fairness_.ended(place->tenant);
  replica.remove(place);
  const bool makes_room = was_full || (!waiting_.empty() && replica.is_nearly_idle());
  if (replica.retired && replica.in_flight() == 0) replicas_.erase(id);
  makes_room ? serve_queue(now) : wake(now);
}

bool Scheduler::is_needed_by_clients(ReplicaId id, Instant now) {
  const Replica* replica = find(id, now);
  if (replica == nullptr || replica->admin_state != AdminState::kOpen) return true;
  return saturation_of(*replica, settings_) >= 1 &&
         (replica->in_flight() < settings_.max_in_flight || !waiting_.empty());
}

double Scheduler::saturation(const std::vector<ReplicaId>& replicas, Instant now) {
  double least = 1;
  for (const ReplicaId id : replicas) {
    const Replica* replica = find(id, now);
    if (replica != nullptr && replica->is_available(now)) least = std::min(least, saturation_of(*replica, settings_));
  }
  return least;
}

}  // namespace reckon::schedule
