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
    for (const auto& [id, replica] : scheduler.replicas()) EXPECT_EQ(replica.in_flight() + replica.prefilling(), 0);
  });
}

}  // namespace
}  // namespace reckon::schedule
