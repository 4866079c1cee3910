#include "schedule/dispatcher.h"

namespace reckon::schedule {

void Dispatcher::notify() {
  for (const Placement& placement : scheduler_.take_resolved()) {
    if (const auto waiter = waiters_.extract(placement.ticket)) {
      *waiter.mapped().placement = placement;
      waiter.mapped().wake();
    }
  }
  if (waiters_.empty() || (ticker_ && waiters_.contains(*ticker_))) return;
  ticker_ = waiters_.begin()->first;
  waiters_.begin()->second.wake();
}

void Dispatcher::set_retries(const config::Retries& retries) {
  const std::lock_guard lock(mutex_);
  retries_ = retries;
}

bool Dispatcher::try_spend_retry() {
  const std::lock_guard lock(mutex_);
  if (retries_spent_ + 1 > static_cast<double>(retries_.burst)) return false;
  ++retries_spent_;
  return true;
}

Lease::Lease(Dispatcher& dispatcher, Demand demand, bool is_first_attempt, const std::function<void()>& wake,
             Instant now)
    : dispatcher_(dispatcher), latest_(now) {
  dispatcher.with([&](Scheduler& scheduler) {
    if (is_first_attempt)
      dispatcher.retries_spent_ = std::max(0.0, dispatcher.retries_spent_ - dispatcher.retries_.budget);
    placement_ = scheduler.submit(std::move(demand), now);
    ticket_ = placement_.ticket;
    queued_ = placement_.state == Placement::State::kQueued;
    if (queued_) dispatcher.waiters_[ticket_] = {&placement_, wake};
  });
}

Placement Lease::check(Instant now, Instant& check_again) {
  latest_ = now;
  if (!queued_) return placement_;
  const std::lock_guard lock(dispatcher_.mutex_);
  dispatcher_.scheduler_.wake(now);
  dispatcher_.notify();
  queued_ = placement_.state == Placement::State::kQueued;
  check_again = dispatcher_.ticker_ == ticket_ ? dispatcher_.scheduler_.next_wakeup().value_or(now) : now + 1min;
  return placement_;
}

void Lease::end_remote_prefill(bool succeeded, Instant now) {
  dispatcher_.with([&](Scheduler& scheduler) { scheduler.end_remote_prefill(ticket_, succeeded, now); });
}

void Lease::first_token(Instant now) {
  dispatcher_.with([&](Scheduler& scheduler) { scheduler.first_token(ticket_, now); });
}

void Lease::progress(size_t new_tokens, Instant now) {
  dispatcher_.with([&](Scheduler& scheduler) { scheduler.progress(ticket_, new_tokens, now); });
}

void Lease::end(std::optional<Verdict> verdict, Instant now, const Counts& counts) {
  if (std::exchange(ended_, true)) return;
  dispatcher_.with([&](Scheduler& scheduler) {
    dispatcher_.waiters_.erase(ticket_);
    verdict ? scheduler.finish(ticket_, *verdict, now, counts) : scheduler.cancel(ticket_, now);
  });
}

}  // namespace reckon::schedule
