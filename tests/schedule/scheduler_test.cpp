#include <set>

#include "schedule/dispatcher.h"
#include "support.h"

namespace reckon::schedule {
namespace {

using State = Placement::State;
constexpr ReplicaId kA{0};
constexpr ReplicaId kB{1};

class Scheduling : public testing::Test {
 protected:
  void SetUp() override { configure({.policy = config::Policy::kLeastLoad}); }
  void configure(const config::Scheduling& settings) { scheduler.configure(settings, {}, {kA, kB}, now); }
  Placement submit(bool last_resort = false) {
    return scheduler.submit({.candidates = {kA, kB}, .streams = true, .last_resort = last_resort}, now);
  }
  void fail_on(ReplicaId replica, Verdict verdict) {
    scheduler.finish(scheduler.submit({.candidates = {replica}}, now).ticket, verdict, now);
  }

  Scheduler scheduler;
  Instant now = Instant() + 1h;
};

TEST_F(Scheduling, PicksTheLeastLoaded) {
  const Placement slow = submit();
  for (int i = 0; i < 3; ++i) {
    const Placement quick = submit();
    EXPECT_NE(quick.replica, slow.replica);
    scheduler.finish(quick.ticket, Verdict::kServed, now);
  }
}

TEST_F(Scheduling, BreaksTiesByPrefillAndThenByTokensHeld) {
  const Placement on_a = submit();
  const Placement on_b = submit();
  scheduler.first_token(on_b.ticket, now);
  scheduler.progress(on_b.ticket, 500, now);
  const Placement third = submit();
  EXPECT_EQ(third.replica, kB);
  scheduler.cancel(third.ticket, now);
  scheduler.first_token(on_a.ticket, now);
  scheduler.progress(on_a.ticket, 900, now);
  EXPECT_EQ(submit().replica, kB);
}

TEST_F(Scheduling, RoundRobinIgnoresLoad) {
  configure({.policy = config::Policy::kRoundRobin});
  submit();
  scheduler.cancel(submit().ticket, now);
  EXPECT_EQ(submit().replica, kA);
}

TEST_F(Scheduling, EjectsAfterFailuresInARowAndTakesBack) {
  for (const Verdict verdict :
       {Verdict::kFailed, Verdict::kFailed, Verdict::kServed, Verdict::kFailed, Verdict::kFailed})
    fail_on(kA, verdict);
  EXPECT_TRUE(scheduler.replicas().at(kA).is_available(now));
  fail_on(kA, Verdict::kFailed);
  EXPECT_EQ(submit().replica, kB);
  EXPECT_EQ(submit().replica, kB);
  now += 5s;
  EXPECT_EQ(submit().replica, kA);
}

TEST_F(Scheduling, UsesTheEjectedBeforeRefusing) {
  for (int i = 0; i < 3; ++i) fail_on(kA, Verdict::kFailed);
  fail_on(kB, Verdict::kUnreachable);
  EXPECT_EQ(submit().replica, kA);
  scheduler.set_health(kA, false, now);
  EXPECT_EQ(submit().state, State::kNoReplica);
  EXPECT_EQ(submit(/*last_resort=*/true).state, State::kPlaced);
}

TEST_F(Scheduling, QueueIsOrderedAndBoundedInLengthAndTime) {
  configure({.max_in_flight = 1, .queue = 2, .queue_wait = 1s});
  const Placement running = submit();
  submit();
  const Placement first = submit();
  const Placement second = submit();
  EXPECT_EQ(submit().state, State::kQueueFull);
  scheduler.finish(running.ticket, Verdict::kServed, now);
  while (const auto wakeup = scheduler.next_wakeup()) scheduler.wake(*wakeup);
  const std::vector<Placement> resolved = scheduler.take_resolved();
  ASSERT_EQ(resolved.size(), 2);
  EXPECT_TRUE(resolved[0].ticket == first.ticket && resolved[0].state == State::kPlaced && resolved[0].replica == kA);
  EXPECT_TRUE(resolved[1].ticket == second.ticket && resolved[1].state == State::kWaitedTooLong);
  EXPECT_EQ(scheduler.next_wakeup(), std::nullopt);
}

TEST_F(Scheduling, AFullQueueShedsLowPriorityAndHighIsServedFirst) {
  using enum config::Priority;
  configure({.max_in_flight = 1, .queue = 2});
  const auto ask = [&](config::Priority priority) {
    return scheduler.submit({.priority = priority, .candidates = {kA}}, now);
  };
  const Placement running = ask(kNormal);
  const Placement low = ask(kLow);
  const Placement normal = ask(kNormal);
  EXPECT_EQ(ask(kLow).state, State::kQueueFull);
  const Placement high = ask(kHigh);
  EXPECT_EQ(std::pair(scheduler.queued(0, kLow), scheduler.queued(0, kHigh)), (std::pair<size_t, size_t>(0, 1)));
  scheduler.finish(running.ticket, Verdict::kServed, now);
  scheduler.finish(high.ticket, Verdict::kServed, now);
  std::vector<std::pair<Ticket, State>> resolved;
  for (const Placement& one : scheduler.take_resolved()) resolved.emplace_back(one.ticket, one.state);
  EXPECT_EQ(resolved,
            (decltype(resolved){
                {low.ticket, State::kQueueFull}, {high.ticket, State::kPlaced}, {normal.ticket, State::kPlaced}}));
}

TEST_F(Scheduling, LowPriorityLeavesARankClearOnlyWhileOthersAreAbout) {
  const auto reaches_b = [&] {
    const Demand low{.priority = config::Priority::kLow, .candidates = {kA, kB}};
    const Placement both[] = {scheduler.submit(low, now), scheduler.submit(low, now)};
    for (const Placement& one : both) scheduler.cancel(one.ticket, now);
    return std::ranges::count(both, kB, &Placement::replica) > 0;
  };
  EXPECT_TRUE(reaches_b());
  scheduler.cancel(submit().ticket, now);
  EXPECT_FALSE(reaches_b());
  now += 61s;
  EXPECT_TRUE(reaches_b());
}

TEST_F(Scheduling, RanksHaveTheirOwnLoadAndShareTheirReplicasHealth) {
  scheduler.take_gauges(kA, std::vector<Gauges>(3), now);
  std::set<RankId> used;
  std::vector<Ticket> tickets;
  for (int i = 0; i < 4; ++i) {
    const Placement placement = submit();
    used.insert({placement.replica, placement.rank});
    tickets.push_back(placement.ticket);
  }
  EXPECT_EQ(used.size(), 4);
  scheduler.take_gauges(kA, std::vector<Gauges>(1), now);
  EXPECT_EQ(scheduler.replicas().at(kA).in_flight(), 3);
  for (const Ticket ticket : tickets) scheduler.finish(ticket, Verdict::kFailed, now);
  EXPECT_EQ(scheduler.replicas().at(kA).in_flight(), 0);
  EXPECT_FALSE(scheduler.replicas().at(kA).is_available(now));
}

TEST(Lengths, AreLearntForEachModelAndForThinkingApart) {
  Picker picker;
  for (int i = 0; i < 500; ++i) picker.lengths_of({.model = 1, .thinks = true})->learn(9000);
  EXPECT_GT(picker.lengths_of({.model = 1, .thinks = true})->mean(), 8000);
  EXPECT_LT(picker.lengths_of({.model = 2, .thinks = true})->mean(), 2000);
  EXPECT_LT(picker.lengths_of({.model = 1})->mean(), 2000);
}

// The mean time that requests are held, when 64 clients each send a long, cold prompt as soon as the last is answered.
// The replicas take `latency` for a prompt, however many they have, and then `pace` for each of 16 tokens.
double mean_hold(const config::Scheduling& settings, bool streams, Duration latency, Duration pace) {
  constexpr size_t kClients = 64;
  Scheduler scheduler;
  Instant now = Instant() + 1h;
  scheduler.configure(settings, {}, {kA, kB}, now);
  std::multimap<Instant, std::function<void()>> events;
  size_t sent = 0;
  size_t served = 0;
  double held = 0;
  for (const Instant end = now + 30s; now < end; now += 10ms) {
    for (const ReplicaId id : {kA, kB}) scheduler.take_gauges(id, {Gauges()}, now);
    scheduler.wake(now);
    std::vector<Placement> placements = scheduler.take_resolved();
    for (; sent < served + kClients; ++sent)
      placements.push_back(scheduler.submit({.candidates = {kA, kB}, .prompt_tokens = 4000, .streams = streams}, now));
    for (const Placement& placement : placements) {
      if (placement.state != State::kPlaced) continue;
      held += seconds(placement.held);
      events.emplace(now + latency, [&, ticket = placement.ticket] { scheduler.first_token(ticket, now); });
      events.emplace(now + latency + 16 * pace, [&, ticket = placement.ticket] {
        if (streams) scheduler.progress(ticket, 16, now);
        scheduler.finish(ticket, Verdict::kServed, now, {.output = 16});
        ++served;
      });
    }
    while (!events.empty() && events.begin()->first <= now) events.extract(events.begin()).mapped()();
  }
  return served > 0 ? held / static_cast<double>(served) : INFINITY;
}

TEST(Holding, SparesReplicasThatLoadDoesNotSlow) {
  for (const bool has_tenants : {false, true}) {
    for (const bool streams : {false, true}) {
      for (const auto& [latency, pace] : {std::pair{50ms, 0ms}, {500ms, 10ms}, {100ms, 100ms}}) {
        EXPECT_LT(mean_hold({.is_shared = has_tenants}, streams, latency, pace), 0.05 * seconds(latency + 16 * pace))
            << has_tenants << ", " << streams << ", " << latency.count() << " ms";
      }
    }
  }
}

TEST(Dispatcher, NeverLeaksLoadOrPassesItsLimit) {
  Random random(5);
  Dispatcher dispatcher;
  std::vector<std::unique_ptr<Lease>> leases(12);
  Instant now;
  size_t wakes = 0;
  for (int step = 0; step < 20'000; ++step) {
    now += 10ms;
    auto& lease = leases[random.below(leases.size())];
    const size_t event = step == 0 ? 0 : random.below(8);
    dispatcher.with([&](Scheduler& scheduler) {
      if (event == 0)
        scheduler.configure(
            {.max_in_flight = 2, .queue = 4, .queue_wait = 200ms}, {},
            random.below(4) > 0 ? std::vector<Scheduler::Member>{kA, kB} : std::vector<Scheduler::Member>{kB}, now);
      if (event == 1) scheduler.set_health(random.below(2) == 0 ? kA : kB, random.below(4) > 0, now);
      for (const auto& [id, replica] : scheduler.replicas()) ASSERT_LE(replica.in_flight(), 2);
    });
    if (event >= 5)
      lease = std::make_unique<Lease>(
          dispatcher, Demand{.candidates = {kA, kB}, .prompt_tokens = 9}, true, [&] { ++wakes; }, now);
    if (event == 2 && lease) lease->first_token(now);
    if (event == 3 && lease) lease->progress(64, now);
    if (event == 4 && lease) lease->end(static_cast<Verdict>(random.below(3)), now);
  }
  leases.clear();
  EXPECT_GT(wakes, 100);
  dispatcher.with([](const Scheduler& scheduler) {
    EXPECT_EQ(scheduler.queued(), 0);
    for (const auto& [id, replica] : scheduler.replicas())
      EXPECT_EQ(replica.in_flight() + replica.ranks()[0]->prefilling(), 0);
  });
}

}  // namespace
}  // namespace reckon::schedule
