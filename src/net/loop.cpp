#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <future>
#include <thread>

#include "base/parallel.h"
#include "net/loop_state.h"

namespace reckon::net {

namespace asio = boost::asio;
using boost::system::error_code;

void Loop::State::sweep_later() {
  sweep_timer.expires_after(Timed::kSweepInterval);
  sweep_timer.async_wait([this](error_code error) {
    if (error) return;
    const Instant now = Clock::now();
    for (Timed& item : timed) item.check_deadlines(now);
    sweep_later();
  });
}

void Loop::State::await_signal() {
  signals->async_wait([this](error_code error, int number) {
    if (error) return;
    await_signal();
    handle_signal(number);
  });
}

Loop::Loop() : state_(std::make_unique<State>()) { state_->sweep_later(); }
Loop::~Loop() = default;

void Loop::run() { state_->io.run(); }
void Loop::stop() { state_->io.stop(); }
void Loop::post(std::function<void()> work) { asio::post(state_->io, std::move(work)); }

void Loop::on_signals(const std::vector<int>& signals, std::function<void(int)> handle) {
  state_->signals.emplace(state_->io);
  for (const int number : signals) state_->signals->add(number);
  state_->handle_signal = std::move(handle);
  state_->await_signal();
}

// The queue needs no limit of its own: each connection has one piece of work in it at most.
Task<> Loop::offload(const std::function<void()>& work) {
  constexpr size_t kMostThreads = 4;
  static asio::thread_pool workers(std::min(available_cores(), kMostThreads));
  std::exception_ptr exception;
  auto start = [&](std::coroutine_handle<> coroutine) {
    asio::post(workers, [&, coroutine] {
      try {
        work();
      } catch (...) {
        exception = std::current_exception();
      }
      post(coroutine);
    });
  };
  co_await Suspend(start);
  if (exception) std::rethrow_exception(exception);
}

struct Event::State {
  explicit State(Loop& loop) : timer(loop.state().io) {}

  asio::steady_timer timer;
  bool woken = false;
};

const std::shared_ptr<Event::State>& Event::state() {
  if (!state_) state_ = std::make_shared<State>(loop_);
  return state_;
}

std::function<void()> Event::waker() {
  return [&loop = loop_, weak = std::weak_ptr(state())] {
    loop.post([weak] {
      if (const auto event = weak.lock()) {
        event->woken = true;
        event->timer.cancel();
      }
    });
  };
}

void Event::wake() {
  state()->woken = true;
  state_->timer.cancel();
}

Task<bool> Event::wait_until(Instant deadline) {
  State& event = *state();
  auto start = [&](std::coroutine_handle<> coroutine) {
    event.timer.expires_at(deadline);
    event.timer.async_wait([coroutine](error_code /*cancelled*/) { coroutine.resume(); });
  };
  if (!event.woken) co_await Suspend(start);
  co_return std::exchange(event.woken, false);
}

Task<> sleep(Loop& loop, Duration duration) {
  Event never(loop);
  co_await never.wait_until(Clock::now() + duration);
}

Task<> run_apart(Loop& loop, const std::function<void()>& work) {
  Event done(loop);
  std::packaged_task<void()> task(work);
  const std::jthread thread([&task, wake = done.waker()] {
    task();
    wake();
  });
  co_await done.wait_until(Instant::max());
  task.get_future().get();
}

}  // namespace reckon::net
