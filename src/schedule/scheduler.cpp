#include "schedule/scheduler.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "schedule/saturation.h"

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
      replica.admin_state() > (demand.needs_its_replica ? AdminState::kDrained : AdminState::kOpen))
    return Availability::kUnusable;
  if (replica.healthy) return Availability::kEjected;
  return demand.last_resort ? Availability::kDown : Availability::kUnusable;
}

double time_of(Instant now) { return seconds(now.time_since_epoch()); }

void start_warming(Replica& replica, Instant now) {
  for (Rank* rank : replica.ranks()) rank->warming_since = time_of(now);
}

}  // namespace

Replica* Scheduler::find(ReplicaId id) {
  const auto found = replicas_.find(id);
  return found != replicas_.end() ? &found->second : nullptr;
}

Scheduler::Active* Scheduler::find(Ticket ticket, Instant now) {
  const auto found = active_.find(ticket);
  if (found == active_.end()) return nullptr;
  found->second.rank->advance(time_of(now));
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
    replica.configure(member.identity, settings_.cache_tokens);
    if (is_new && picks_ > 0) start_warming(replica, now);
  }
  std::erase_if(replicas_, [](const auto& entry) { return entry.second.retired && entry.second.in_flight() == 0; });
  serve_queue(now);
}

// Having been down says nothing of its cache, so the index stays.
void Scheduler::set_health(ReplicaId id, bool healthy, Instant now) {
  Replica* replica = find(id);
  if (replica == nullptr || std::exchange(replica->healthy, healthy) == healthy) return;
  if (!healthy) replica->down_since = now;
  const bool is_cold = now - replica->down_since >= kLongAbsence || replica->ranks()[0]->index().tokens() == 0;
  if (healthy && is_cold && picks_ > 0) start_warming(*replica, now);
  serve_queue(now);
}

void Scheduler::note_empty_cache(ReplicaId id, Instant now) {
  clear_index(id);
  if (Replica* replica = find(id); replica != nullptr && picks_ > 0) start_warming(*replica, now);
}

void Scheduler::clear_index(ReplicaId id) {
  Replica* replica = find(id);
  if (replica == nullptr) return;
  for (Rank* rank : replica->ranks()) rank->index().clear();
}

void Scheduler::set_asleep(ReplicaId id, bool asleep) {
  if (Replica* replica = find(id)) replica->asleep = asleep;
}

void Scheduler::set_admin_state(ReplicaId id, AdminState state, Instant now) {
  if (Replica* replica = find(id)) replica->set_admin_state(state, now);
}

void Scheduler::take_gauges(ReplicaId id, std::vector<Gauges> ranks, Instant now) {
  if (Replica* replica = find(id)) replica->take_gauges(std::move(ranks), time_of(now));
}

void Scheduler::forget(TenantId tenant) {
  picker_.forget(tenant);
  for (auto& [id, replica] : replicas_) replica.forget(tenant);
  // Its queued requests were hashed under the old salt, so they must leave no trace when they are placed.
  for (auto& [key, lane] : lanes_) {
    if (tenant_of(key.first) != tenant) continue;
    for (Waiting& request : lane) {
      request.demand.blocks.clear();
      request.demand.opening = request.demand.head = request.demand.session = 0;
    }
  }
}

void Scheduler::take_others_prompt(uint64_t rank, std::span<const Block> blocks, TenantId tenant, Instant now) {
  const auto after = by_identity_.upper_bound(rank);
  if (after == by_identity_.begin()) return;
  const auto& [first, id] = *std::prev(after);
  const std::span<Rank* const> ranks = find(id)->ranks();
  if (rank - first >= ranks.size()) return;
  ranks[rank - first]->advance(time_of(now));
  ranks[rank - first]->add_others_prompt(blocks, tenant);
}

void Scheduler::take_others_load(const std::map<uint64_t, size_t>& loads) {
  for (auto& [id, replica] : replicas_) {
    for (Rank* rank : replica.ranks())
      rank->others_load = loads.contains(rank->identity) ? loads.at(rank->identity) : 0;
  }
}

std::vector<ReplicaId> Scheduler::least_loaded(const Demand& demand, size_t most, Instant now) {
  std::vector<ReplicaId> ids;
  if (!gather_options(demand, now)) return ids;
  std::ranges::sort(options_, {}, [](const Option& option) { return option.rank->load(); });
  for (const Option& option : options_) {
    if (ids.size() < most && std::ranges::count(ids, option.id.replica) == 0) ids.push_back(option.id.replica);
  }
  return ids;
}

// The ranks of the most available candidates. False if no candidate could serve even with room.
bool Scheduler::gather(const Demand& demand, std::span<const ReplicaId> candidates, Instant now,
                       std::vector<Option>& options) {
  Availability best = Availability::kUnusable;
  options.clear();
  for (const ReplicaId id : candidates) {
    Replica* replica = find(id);
    if (replica == nullptr || demand.rank >= replica->ranks().size()) continue;
    const Availability availability = availability_of(id, *replica, demand, now);
    if (availability > best || availability == Availability::kUnusable) continue;
    if (availability < std::exchange(best, availability)) options.clear();
    const bool is_full = replica->in_flight() >= settings_.max_in_flight;
    for (uint32_t number = 0; number < replica->ranks().size(); ++number) {
      if (demand.rank.value_or(number) != number) continue;
      replica->ranks()[number]->advance(time_of(now));
      options.push_back({{id, number}, replica->ranks()[number], is_full});
    }
  }
  return best != Availability::kUnusable;
}

bool Scheduler::gather_options(const Demand& demand, Instant now) {
  const bool can_serve = gather(demand, demand.candidates, now, options_);
  if (demand.is_dry_run || demand.is_under_way) return can_serve;
  // A prefill has had its turn, as the request whose prompt it reads.
  if (!demand.is_prefill) fairness_.restrict(demand.share(), options_, settings_, time_of(now));
  std::erase_if(options_, [&](const Option& option) {
    return option.is_full || (demand.is_background && saturation_of(*option.rank, settings_) >= kMostSpareSaturation);
  });
  return can_serve;
}

Placement Scheduler::try_place(Waiting& request, Instant now, bool may_hold) {
  const Demand& demand = request.demand;
  if (!gather_options(demand, now)) return {request.ticket, State::kNoReplica};
  if (options_.empty()) return {request.ticket, State::kQueued};
  gather(demand, demand.prefill_candidates, now, prefill_options_);
  std::erase_if(prefill_options_,
                [&](const Option& option) { return option.is_full || !find(option.id.replica)->is_available(now); });
  const Duration waited = now - request.since;
  const Picker::Pick pick = picker_.pick(settings_, demand, options_, prefill_options_, time_of(now), seconds(waited));
  const Option& option = *pick.option;
  request.work = option.work;
  if (may_hold && pick.is_worth_holding && demand.priority != config::Priority::kHigh &&
      waited + kBetweenRounds < std::min(settings_.hold, settings_.queue_wait))
    return {request.ticket, State::kQueued};

  Placement placement{.ticket = request.ticket,
                      .state = State::kPlaced,
                      .replica = option.id.replica,
                      .reason = pick.reason,
                      .cached_tokens = static_cast<size_t>(option.rank->cached_tokens(demand, option.match)),
                      .prompt_tokens = static_cast<size_t>(option.rank->prompt_tokens(demand)),
                      .held = waited,
                      .rank = option.id.number,
                      .ranks = static_cast<uint32_t>(find(option.id.replica)->ranks().size()),
                      .splits = option.splits};
  if (!demand.is_dry_run) count_placed(request, pick, placement);
  return placement;
}

void Scheduler::count_placed(const Waiting& request, const Picker::Pick& pick, Placement& placement) {
  const Demand& demand = request.demand;
  Rank& rank = *pick.option->rank;
  const auto active = rank.add(demand, request.ticket, pick.option->match, placement.splits);
  if (!demand.is_prefill) active->lengths = picker_.lengths_of(demand);
  active_.try_emplace(request.ticket, placement.replica, &rank, active);
  placement.entry = active->entry;
  rank.last_pick = ++picks_;
  if (tell_placed_) tell_placed_(demand, rank.identity);
  if (!demand.is_background) picker_.remember(demand, pick);
  if (!demand.is_background && !placement.splits)
    fairness_.placed(demand, active->fresh, rank.timing().prefill(active->fresh, active->cached));
  if (picks_ % kPicksPerFading != 0) return;
  size_t ranks = 0;
  for (const auto& [id, replica] : replicas_) ranks += replica.ranks().size();
  const double factor = 1 - 1 / (1.5 + static_cast<double>(ranks) / 4);
  picker_.fade(factor);
  for (auto& [id, replica] : replicas_) {
    for (Rank* other : replica.ranks()) other->fade_picks(factor);
  }
}

Placement Scheduler::submit(Demand demand, Instant now) {
  Waiting request{Ticket{++tickets_}, std::move(demand), now};
  if (request.demand.is_dry_run) return try_place(request, now, /*may_hold=*/false);
  wake(now);
  const ShareId share = request.demand.share();
  fairness_.arrived(request.demand, time_of(now));
  const bool may_queue = !request.demand.is_background && !request.demand.is_prefill;
  const bool has_space = may_queue && waiting_.size() < settings_.queue;
  Placement placement{request.ticket};
  const bool is_under_way = request.demand.is_under_way;
  // Behind a long queue of its own share's, it does not get to try first.
  if (is_under_way || fairness_.waiting(share) < kMostTried || !lanes_.contains({share, request.demand.lane()}))
    placement = try_place(request, now, has_space && !is_under_way);
  if (placement.state == State::kQueued && !has_space && !(may_queue && make_room(share)))
    placement.state = State::kQueueFull;
  if (placement.state == State::kQueued) {
    if (waiting_.empty()) next_round_ = now + kBetweenRounds;
    enqueue(std::move(request));
  } else if (placement.state != State::kPlaced) {
    fairness_.ended(share);
  }
  return placement;
}

void Scheduler::enqueue(Waiting request) {
  const LaneKey key{request.demand.share(), request.demand.lane()};
  const Ticket ticket = request.ticket;
  ++queued_by_model_[{request.demand.model, request.demand.priority}];
  Lane& lane = lanes_[key];
  waiting_.try_emplace(ticket, key, lane.insert(lane.end(), std::move(request)));
  fairness_.set_waiting(key.first, 1);
}

void Scheduler::dequeue(Ticket ticket) {
  const auto [key, place] = waiting_.extract(ticket).mapped();
  const auto count = queued_by_model_.find({place->demand.model, place->demand.priority});
  if (--count->second == 0) queued_by_model_.erase(count);
  const auto lane = lanes_.find(key);
  lane->second.erase(place);
  if (lane->second.empty()) lanes_.erase(lane);
  fairness_.set_waiting(key.first, -1);
}

size_t Scheduler::queued(uint64_t model, config::Priority priority) const {
  const auto count = queued_by_model_.find({model, priority});
  return count != queued_by_model_.end() ? count->second : 0;
}

void Scheduler::resolve(Placement placement, ShareId share) {
  dequeue(placement.ticket);
  if (placement.state != State::kPlaced) fairness_.ended(share);
  resolved_.push_back(placement);
}

// In a full queue, the lowest priority gives up its newest request, and of several tenants the one with the most does.
bool Scheduler::make_room(ShareId share) {
  const auto claim = [](const auto& lane) { return std::pair(priority_of(lane.first.first), lane.second.size()); };
  const auto weakest = std::ranges::max_element(lanes_, {}, claim);
  if (weakest == lanes_.end() || claim(*weakest) <= std::pair(priority_of(share), fairness_.waiting(share) + 1))
    return false;
  resolve({weakest->second.back().ticket, State::kQueueFull}, weakest->first.first);
  return true;
}

// The highest priority goes next, and within it the tenant that has had the least. Of its requests the shortest is
// tried first, but waiting makes up for length.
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
  using Turn = std::tuple<config::Priority, double, size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> order;
  for (size_t i = 0; i < turns.size(); ++i)
    order.emplace(priority_of(turns[i].first.first), fairness_.served(turns[i].first.first), i);
  while (!order.empty()) {
    const auto [priority, served, index] = order.top();
    order.pop();
    auto& [key, tried] = turns[index];
    if (fairness_.served(key.first) > served) {
      order.emplace(priority, fairness_.served(key.first), index);
      continue;
    }
    Waiting& request = *tried.back();
    tried.pop_back();
    Placement placement = try_place(request, now, /*may_hold=*/true);
    if (placement.state == State::kQueued && now - request.since >= settings_.queue_wait)
      placement.state = State::kWaitedTooLong;
    const bool is_stuck = placement.state == State::kQueued && options_.empty();
    if (placement.state != State::kQueued) resolve(placement, key.first);
    if (!is_stuck && !tried.empty()) order.emplace(priority, served, index);
  }
  if (before - waiting_.size() >= kMostTried / 2) next_round_ = now;
}

void Scheduler::wake(Instant now) {
  if (!waiting_.empty() && now >= next_round_) serve_queue(now);
}

void Scheduler::end_remote_prefill(Ticket ticket, bool succeeded, Instant now) {
  if (const Active* active = find(ticket, now)) active->rank->end_remote_prefill(*active->request, succeeded);
}

void Scheduler::first_token(Ticket ticket, Instant now) {
  if (const Active* active = find(ticket, now)) active->rank->first_token(*active->request);
}

void Scheduler::progress(Ticket ticket, size_t new_tokens, Instant now) {
  const Active* active = find(ticket, now);
  if (active == nullptr) return;
  active->rank->progress(*active->request, new_tokens);
  if (!active->request->is_background) fairness_.generated(active->request->share, static_cast<double>(new_tokens));
}

void Scheduler::judge(Replica& replica, Verdict verdict, Instant now) {
  replica.failures = verdict == Verdict::kServed ? 0 : replica.failures + 1;
  // It stays down until its next good probe.
  if (verdict == Verdict::kUnreachable && std::exchange(replica.healthy, false)) replica.down_since = now;
  if (verdict == Verdict::kFailed && replica.failures >= health_.failures)
    replica.ejected_until = now + health_.ejection;
}

void Scheduler::finish(Ticket ticket, Verdict verdict, Instant now, const Counts& counts) {
  if (const Active* active = find(ticket, now)) {
    ActiveRequest& request = *active->request;
    // A request that no client sent may fail for reasons of its own, and must not get a replica ejected.
    if (!request.is_background) judge(*find(active->replica), verdict, now);
    if (verdict == Verdict::kServed && counts.output && !request.is_background && request.lengths) {
      request.lengths->learn(static_cast<double>(*counts.output));
      fairness_.generated(request.share, std::max(0.0, static_cast<double>(*counts.output) - request.tokens));
    }
    if (verdict == Verdict::kServed) active->rank->learn(request, counts);
  }
  cancel(ticket, now);
}

void Scheduler::cancel(Ticket ticket, Instant now) {
  if (const auto queued = waiting_.find(ticket); queued != waiting_.end()) {
    const ShareId share = queued->second.first.first;
    dequeue(ticket);
    return fairness_.ended(share);
  }
  if (find(ticket, now) == nullptr) return;
  const auto [id, rank, request] = active_.extract(ticket).mapped();
  const Replica& replica = *find(id);
  const bool was_full = replica.in_flight() >= settings_.max_in_flight;
  fairness_.ended(request->share);
  rank->remove(request);
  const bool makes_room = was_full || (!waiting_.empty() && rank->is_nearly_idle());
  if (replica.retired && replica.in_flight() == 0) replicas_.erase(id);
  makes_room ? serve_queue(now) : wake(now);
}

bool Scheduler::is_needed_by_clients(RankId id, Instant now) {
  Replica* replica = find(id.replica);
  if (replica == nullptr || replica->admin_state() != AdminState::kOpen || id.number >= replica->ranks().size())
    return true;
  if (replica->in_flight() >= settings_.max_in_flight) return !waiting_.empty();
  Rank& rank = *replica->ranks()[id.number];
  rank.advance(time_of(now));
  return saturation_of(rank, settings_) >= 1;
}

std::vector<double> Scheduler::saturations(const std::vector<ReplicaId>& replicas, Instant now) {
  std::vector<double> all;
  for (const ReplicaId id : replicas) {
    Replica* replica = find(id);
    if (replica == nullptr || !replica->is_available(now)) continue;
    const bool is_full = replica->in_flight() >= settings_.max_in_flight;
    for (Rank* rank : replica->ranks()) {
      rank->advance(time_of(now));
      all.push_back(is_full ? 1 : saturation_of(*rank, settings_));
    }
  }
  if (all.empty()) all.push_back(1);
  return all;
}

double Scheduler::saturation(const std::vector<ReplicaId>& replicas, Instant now) {
  return std::ranges::min(saturations(replicas, now));
}

double Scheduler::mean_saturation(const std::vector<ReplicaId>& replicas, Instant now) {
  const std::vector<double> all = saturations(replicas, now);
  return std::reduce(all.begin(), all.end()) / static_cast<double>(all.size());
}

}  // namespace reckon::schedule
