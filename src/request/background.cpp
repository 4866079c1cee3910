#include "request/background.h"

#include "request/upstream.h"

namespace reckon::request {
namespace {

constexpr Duration kBetweenChecks = 50ms;
// The request's audit record waits for its background calls, so they may not take longer than this in all.
constexpr Duration kLongestInBackground = 20min;

bool is_short_of_memory(const Request& request) {
  return request.router.buffered.used() > request.router.buffered.limit() / 4;
}

bool must_stop(const Request& request) {
  Router& router = request.router;
  if (router.background.is_closed() || request.admission->was_forgotten() || is_short_of_memory(request)) return true;
  if (request.decision.calls.empty()) return false;
  const CallRecord& call = request.decision.calls.back();
  bool is_needed = false;
  if (call.attempts > 0)
    router.dispatcher.with([&](schedule::Scheduler& scheduler) {
      is_needed = scheduler.is_needed_by_clients({call.replica_id, call.rank.value_or(0)}, request.executor.now());
    });
  return is_needed;
}

// Tells the watcher, also if the work throws.
struct WakeAtEnd {
  bool& is_done;
  std::function<void()> wake;

  ~WakeAtEnd() {
    is_done = true;
    wake();
  }
};

net::Task<> do_work(Request& request, Transport& direct, bool& is_done, std::function<void()> wake) {
  const WakeAtEnd at_end{is_done, std::move(wake)};
  Upstream upstream(request, direct);
  co_await request.background_work(request, upstream);
}

net::Task<> watch_work(std::unique_ptr<Request> request, Transport& direct) {
  Executor& executor = request->executor;
  BackgroundSlots& slots = request->router.background;
  const TenantId tenant = request->decision.tenant;
  const Instant deadline = executor.now() + kLongestInBackground;
  const std::unique_ptr<Wakeup> wakeup = executor.new_wakeup();
  bool is_done = false;
  net::spawn(do_work(*request, direct, is_done, wakeup->waker()));
  while (!is_done) {  // NOLINT(bugprone-infinite-loop): the work sets it.
    co_await wakeup->wait_until(executor.now() + kBetweenChecks);
    if (!is_done && (executor.now() > deadline || must_stop(*request))) request->cancellation.request_stop();
  }
  request.reset();
  slots.give_back(tenant);
}

}  // namespace

void end_request(std::unique_ptr<Request> request, Transport& direct) {
  if (!request->background_work) return;
  request->finish();
  if (is_short_of_memory(*request) || !request->router.background.try_take(request->decision.tenant)) return;
  request->kept_head = std::make_unique<net::Head>(request->head());
  request->cancellation = {};  // The client may have hung up on the last event.
  net::spawn(watch_work(std::move(request), direct));
}

}  // namespace reckon::request
