#include "sim/simulation.h"

#include <queue>

#include "base/text.h"
#include "schedule/scheduler.h"
#include "sim/baselines.h"
#include "sim/scoreboard.h"
#include "sim/workload.h"

namespace reckon::sim {
namespace {

using schedule::Placement;

constexpr std::string_view kOwnPolicies[] = {"auto", "least-load", "round-robin", "session",
                                             "prefix-hash"};  // As config::Policy.
constexpr double kBaselinePoll = 0.05;
constexpr size_t kTokensPerReport = 32;
constexpr double kBetweenFaults = 15;

Instant instant_of(double time) { return Instant() + std::chrono::ceil<Duration>(std::chrono::duration<double>(time)); }

class Simulation {
 public:
  Simulation(const Trace& trace, const Scenario& scenario)
      : scenario_(scenario),
        settings_(scenario.scheduling),
        workload_(trace, scenario),
        scoreboard_(settings_),
        random_(Random::mix(scenario.seed)) {
    const auto* own = std::ranges::find(kOwnPolicies, scenario.policy);
    if (own == std::end(kOwnPolicies)) baseline_.emplace(scenario.policy, scenario.seed);
    if (!baseline_) settings_.policy = static_cast<config::Policy>(own - kOwnPolicies);
    settings_.is_shared = scenario.flood > 0;
    for (size_t i = 0; i < scenario.replicas; ++i) {
      Node& node = nodes_.emplace_back(Engine(scenario.hardware[i % scenario.hardware.size()], trace.block_tokens));
      node.view = {&node.engine, i};
    }
    publish_fleet();
  }

  Report run() {
    for (const Job& job : workload_.first_jobs()) add_job(job);
    events_.push({0, Kind::kPoll});
    if (scenario_.has_faults) events_.push({kBetweenFaults, Kind::kFault});
    while (open_ > 0) {
      const auto wakeup = scheduler_.next_wakeup();
      if (wakeup && *wakeup <= instant_of(events_.top().time)) {
        now_ = std::max(now_, seconds(wakeup->time_since_epoch()));
        scheduler_.wake(std::max(*wakeup, instant()));
      } else {
        const Event event = events_.top();
        events_.pop();
        now_ = std::max(now_, event.time);
        handle(event);
      }
      if (queued_.empty()) continue;
      for (const Placement& placement : scheduler_.take_resolved())
        settle(queued_.extract(placement.ticket).mapped(), placement);
    }
    const bool leaks = std::ranges::any_of(scheduler_.replicas(), [](const auto& entry) {
      return entry.second.in_flight() + entry.second.ranks()[0]->prefilling() > 0;
    });
    if (leaks || scheduler_.queued() > 0) broken("it still counts requests that have ended");
    for (const Node& node : nodes_) counted_.preemptions += node.engine.preemptions();
    return scoreboard_.report(counted_, nodes_.size());
  }

 private:
  enum class Kind : uint8_t { kArrival, kStep, kTransferred, kPoll, kFault };
  struct Event {
    double time;
    Kind kind;
    size_t index = 0;
    auto operator<=>(const Event&) const = default;
  };
  struct Node {
    explicit Node(Engine own) : engine(std::move(own)) {}
    Engine engine;
    ReplicaView view{};
    bool is_stepping = false;
    bool is_up = true;
    bool is_member = true;
    double link_free = 0;  // When the blocks that it is fetching will all have come.
  };
  struct Pool {
    std::vector<ReplicaId> ids;
    std::vector<const ReplicaView*> views;
  };
  struct Request {
    Job job;
    std::vector<Block> blocks{};
    schedule::Ticket ticket{};
    size_t predicted = 0;
    size_t pending = 0;
    double first_token = 0;
    // Where another replica reads its prompt.
    size_t decode_replica = 0;
    schedule::Ticket prefill_ticket{};
    std::optional<size_t> cached_at_prefill{};
  };

  [[noreturn]] static void broken(std::string cause) {
    fail(Fault::kSystem, "the scheduler broke an invariant", std::move(cause), "report this, with the seed");
  }
  [[nodiscard]] Instant instant() const { return instant_of(now_); }
  static ReplicaId id_of(size_t index) { return ReplicaId{static_cast<uint32_t>(index)}; }
  [[nodiscard]] bool only_prefills(size_t replica) const { return replica >= nodes_.size() - scenario_.prefill; }

  void publish_fleet() {
    decoding_ = prefilling_ = {};
    std::vector<schedule::Scheduler::Member> members;
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!nodes_[i].is_member) continue;
      Pool& pool = only_prefills(i) ? prefilling_ : decoding_;
      members.emplace_back(pool.ids.emplace_back(id_of(i)));
      if (nodes_[i].is_up) pool.views.push_back(&nodes_[i].view);
    }
    scheduler_.configure(settings_, {}, members, instant());
    for (size_t i = 0; i < nodes_.size(); ++i) scheduler_.set_health(id_of(i), nodes_[i].is_up, instant());
  }

  void add_job(const Job& job) {
    events_.push({job.arrival, Kind::kArrival, requests_.size()});
    requests_.push_back({job});
    ++open_;
  }

  void handle(const Event& event) {
    switch (event.kind) {
      case Kind::kArrival: return submit(event.index);
      case Kind::kStep: return end_step(event.index);
      case Kind::kTransferred: return send(event.index, requests_[event.index].decode_replica);
      case Kind::kPoll: return poll();
      case Kind::kFault: return disturb();
    }
  }

  // The Scheduler is told what a request's bytes would tell it, and never how long its reply will be.
  [[nodiscard]] schedule::Demand demand_of(size_t index, const Pool& pool) const {
    const Request& request = requests_[index];
    const uint64_t opening =
        request.blocks.empty() ? index : request.blocks[std::min<size_t>(1, request.blocks.size() - 1)].hash;
    const bool is_session = request.job.session != nullptr;
    return {.tenant = request.job.tenant,
            .candidates = pool.ids,
            .prompt_tokens = request.job.request->prompt,
            .blocks = request.blocks,
            .opening = is_session ? request.job.scope : opening,
            .head = request.blocks.empty() ? index : request.blocks[0].hash,
            .is_later_turn = is_session && request.job.request != request.job.session->data(),
            .streams = true};
  }

  void submit(size_t index) {
    Request& request = requests_[index];
    request.blocks = workload_.blocks(request.job);
    if (baseline_) {
      const size_t replica = pick_by_baseline(request, decoding_);
      const size_t prompt = request.job.request->prompt;
      return start(
          index, replica,
          scenario_.prefill > 0 && baseline_->splits(nodes_[replica].engine.uncached(request.blocks, prompt), prompt));
    }
    schedule::Demand demand = demand_of(index, decoding_);
    demand.prefill_candidates = prefilling_.ids;
    const Placement placement = scheduler_.submit(std::move(demand), instant());
    request.ticket = placement.ticket;
    placement.state == Placement::State::kQueued ? static_cast<void>(queued_[placement.ticket] = index)
                                                 : settle(index, placement);
  }

  void settle(size_t index, const Placement& placement) {
    Request& request = requests_[index];
    if (placement.state == Placement::State::kNoReplica) return events_.push({now_ + 0.1, Kind::kArrival, index});
    if (placement.state != Placement::State::kPlaced) {
      counted_.refused += request.job.is_scored ? 1 : 0;
      return close(index);
    }
    const auto replica = static_cast<size_t>(placement.replica);
    if (!nodes_[replica].is_member || !nodes_[replica].is_up) broken("it chose a replica that is gone");
    request.predicted = placement.cached_tokens;
    if (request.job.is_scored) counted_.longest_hold = std::max(counted_.longest_hold, seconds(placement.held));
    start(index, replica, placement.splits);
  }

  size_t pick_by_baseline(const Request& request, const Pool& pool) {
    return pool.views[baseline_->pick(pool.views, request.blocks, request.job.request->prompt)]->index;
  }

  void start(size_t index, size_t replica, bool splits) {
    Request& request = requests_[index];
    ++nodes_[replica].view.load;
    if (!splits) return send(index, replica);
    request.decode_replica = replica;
    size_t reader = 0;
    if (baseline_) {
      reader = pick_by_baseline(request, prefilling_);
    } else {
      schedule::Demand demand = demand_of(index, prefilling_);
      demand.is_prefill = true;
      const Placement placement = scheduler_.submit(std::move(demand), instant());
      if (placement.state != Placement::State::kPlaced)
        broken("it found no room on a prefill replica that it counted on");
      request.prefill_ticket = placement.ticket;
      request.predicted = placement.cached_tokens;
      reader = static_cast<size_t>(placement.replica);
    }
    ++nodes_[reader].view.load;
    send(index, reader);
  }

  // The replica that decodes fetches the blocks that it lacks, one request's at a time.
  void end_prefill(const Sequence& sequence) {
    Request& request = requests_[sequence.id];
    request.cached_at_prefill = sequence.cached;
    scheduler_.first_token(request.prefill_ticket, instant());
    scheduler_.finish(request.prefill_ticket, schedule::Verdict::kServed, instant(),
                      {sequence.prompt, 1, sequence.cached});
    scheduler_.end_remote_prefill(request.ticket, true, instant());
    Node& node = nodes_[request.decode_replica];
    node.link_free = std::max(node.link_free, now_) +
                     node.engine.hardware().transfer_time(node.engine.uncached(request.blocks, sequence.prompt));
    events_.push({node.link_free, Kind::kTransferred, sequence.id});
  }

  void send(size_t index, size_t replica) {
    Request& request = requests_[index];
    Node& node = nodes_[replica];
    const TracedRequest& traced = *request.job.request;
    if (!node.engine.can_hold(size_t{traced.prompt} + traced.output)) {
      fail(Fault::kBadInput, "cannot simulate this trace",
           concat("a request of ", traced.prompt, " tokens does not fit a replica's cache"),
           "choose other --hardware, or leave it out");
    }
    const bool is_prefilled = request.cached_at_prefill.has_value();
    request.pending = baseline_ && !is_prefilled ? node.engine.uncached(request.blocks, traced.prompt) : 0;
    node.view.pending += request.pending;
    node.engine.add({index, request.blocks, traced.prompt, only_prefills(replica) ? 1 : traced.output, is_prefilled});
    begin_step(replica);
  }

  void begin_step(size_t replica) {
    Node& node = nodes_[replica];
    if (node.is_stepping || !node.engine.has_work()) return;
    node.is_stepping = true;
    events_.push({now_ + node.engine.begin_step(), Kind::kStep, replica});
  }

  void end_step(size_t replica) {
    Node& node = nodes_[replica];
    node.engine.end_step([&](const Sequence& sequence) {
      if (sequence.generated > 1 && sequence.generated % kTokensPerReport != 0 && sequence.generated < sequence.output)
        return;
      Request& request = requests_[sequence.id];
      if (sequence.generated == 1) {
        request.first_token = now_;
        node.view.pending -= std::exchange(request.pending, 0);
        if (!only_prefills(replica)) scheduler_.first_token(request.ticket, instant());
      }
      if (sequence.generated % kTokensPerReport == 0) scheduler_.progress(request.ticket, kTokensPerReport, instant());
      if (sequence.generated == sequence.output) finished_.push_back(sequence);
    });
    node.is_stepping = false;
    for (const Sequence& sequence : finished_) finish(sequence, replica);
    finished_.clear();
    begin_step(replica);
  }

  void finish(const Sequence& sequence, size_t replica) {
    const Request& request = requests_[sequence.id];
    --nodes_[replica].view.load;
    if (only_prefills(replica)) return end_prefill(sequence);
    scheduler_.finish(request.ticket, schedule::Verdict::kServed, instant(),
                      {sequence.prompt, sequence.output, sequence.cached});
    const double ttft = request.first_token - request.job.arrival + nodes_[replica].engine.hardware().overhead;
    const double token_time =
        (now_ - request.first_token) / static_cast<double>(std::max<size_t>(sequence.output - 1, 1));
    if (request.job.is_scored)
      scoreboard_.add({replica, sequence.prompt, request.cached_at_prefill.value_or(sequence.cached), request.predicted,
                       ttft, token_time});
    close(sequence.id);
  }

  void close(size_t index) {
    std::vector<Block>().swap(requests_[index].blocks);
    if (const auto next = workload_.after(requests_[index].job, now_)) add_job(*next);
    --open_;
  }

  void poll() {
    events_.push({now_ + (baseline_ ? kBaselinePoll : seconds(settings_.poll)), Kind::kPoll});
    for (Node& node : nodes_) {
      if (!node.is_up || (scenario_.has_faults && random_.below(3) == 0)) continue;
      node.view.gauges = node.engine.gauges();
      if (!baseline_) scheduler_.take_gauges(id_of(node.view.index), {node.view.gauges}, instant());
    }
  }

  // One replica crashes or comes back, leaves or joins, or loses its cache without a word. The first always stays.
  void disturb() {
    events_.push({now_ + kBetweenFaults * 2 * random_.unit(), Kind::kFault});
    if (nodes_.size() == 1) return;
    Node& node = nodes_[1 + random_.below(nodes_.size() - 1)];
    const size_t kind = node.is_up && node.is_member ? random_.below(3) : 3;
    if (!node.is_up) scheduler_.note_empty_cache(id_of(node.view.index), instant());  // Its metrics would show that.
    node.is_up = kind != 0;
    node.is_member = kind != 1;
    publish_fleet();
    if (kind != 0 && kind != 2) return;
    for (const size_t index : node.engine.crash()) {
      scheduler_.cancel(requests_[index].ticket, instant());
      events_.push({now_, Kind::kArrival, index});
      ++counted_.retries;
    }
    node.view.load = node.view.pending = 0;
  }

  const Scenario& scenario_;
  config::Scheduling settings_;
  Workload workload_;
  Scoreboard scoreboard_;
  Random random_;
  schedule::Scheduler scheduler_;
  std::optional<Baseline> baseline_;
  std::deque<Node> nodes_;
  Pool decoding_;
  Pool prefilling_;
  std::deque<Request> requests_;
  std::unordered_map<schedule::Ticket, size_t> queued_;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::vector<Sequence> finished_;
  Report counted_;
  size_t open_ = 0;
  double now_ = 0;
};

}  // namespace

std::vector<std::string> policy_names() {
  std::vector<std::string> names = Baseline::names();
  names.insert(names.begin(), std::begin(kOwnPolicies), std::end(kOwnPolicies));
  return names;
}

Report simulate(const Trace& trace, const Scenario& scenario) { return Simulation(trace, scenario).run(); }

double find_capacity(const Trace& trace, Scenario scenario) {
  constexpr size_t kMostRuns = 40;
  double good = 0;
  double bad = INFINITY;
  double stride = 1.1;
  for (size_t run = 0; run < kMostRuns && bad > good * 1.015 + (trace.is_closed_loop() ? 0.5 : 0); ++run) {
    (simulate(trace, scenario).is_within_capacity(scenario.scheduling) ? good : bad) = scenario.load;
    scenario.load =
        good > 0 && std::isfinite(bad) ? (good + bad) / 2 : scenario.load * (good > 0 ? stride : 1 / stride);
    stride *= 1.05;
  }
  return trace.is_closed_loop() ? std::round(good) : good;
}

}  // namespace reckon::sim
