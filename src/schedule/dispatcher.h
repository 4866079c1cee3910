// The Scheduler for many threads. One mutex makes the pick and the load count a single step.
#pragma once

#include <functional>
#include <mutex>

#include "schedule/scheduler.h"

namespace reckon::schedule {

class Dispatcher {
 public:
  // Runs change(scheduler) under the lock, and then wakes the requests that it resolved.
  template <class Change>
  void with(Change change) {
    const std::lock_guard lock(mutex_);
    change(scheduler_);
    notify();
  }

  // Each request adds to the retry budget, and each retry draws one from it, so retries cannot multiply an overload.
  void set_retries(const config::Retries& retries);
  bool try_spend_retry();

 private:
  friend class Lease;

  struct Waiter {
    Placement* placement;
    std::function<void()> wake;
  };

  void notify();

  std::mutex mutex_;
  Scheduler scheduler_;
  std::unordered_map<Ticket, Waiter> waiters_;
  std::optional<Ticket> ticker_;  // The one waiter that keeps the Scheduler's time, so that the rest can sleep.
  config::Retries retries_;
  double retries_spent_ = 0;
};

// The one owner of a request's place in the queue, and then of its load on a replica, until the Lease ends.
class Lease {
 public:
  // `wake` is called, on any thread, when a queued request is resolved.
  Lease(Dispatcher& dispatcher, Demand demand, bool is_first_attempt, const std::function<void()>& wake, Instant now);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { end(std::nullopt, latest_); }

  // While the request is queued, `check_again` is set to the latest time for the next call.
  Placement check(Instant now, Instant& check_again);

  void end_remote_prefill(bool succeeded, Instant now);
  void first_token(Instant now);
  void progress(size_t new_tokens, Instant now);
  void end(std::optional<Verdict> verdict, Instant now, const Counts& counts = {});  // No verdict if the client left.

 private:
  Dispatcher& dispatcher_;
  Placement placement_;
  Ticket ticket_{};
  bool queued_ = false;
  bool ended_ = false;
  Instant latest_;
};

}  // namespace reckon::schedule
