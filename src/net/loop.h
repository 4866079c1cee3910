// An event loop, and the ways to wait on it. Asio stays behind this header and socket.h, because it compiles slowly.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/clock.h"
#include "net/task.h"

namespace reckon::net {

// Everything on a loop runs on its one thread. Only post() and stop() may be called from another.
class Loop {
 public:
  Loop();
  ~Loop();

  void run();  // Until stop().
  void stop();
  void post(std::function<void()> work);
  void on_signals(const std::vector<int>& signals, std::function<void(int)> handle);

  // Runs slow work on another thread, and resumes on this one.
  Task<> offload(const std::function<void()>& work);

  struct State;
  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

// Wakes one waiting coroutine. A wake-up that comes before the wait is kept for it.
class Event {
 public:
  explicit Event(Loop& loop) : loop_(loop) {}

  // Callable from any thread, also after the Event has gone, for as long as the loop exists.
  std::function<void()> waker();
  void wake();  // Only on the loop's thread.

  // False if the deadline came first.
  Task<bool> wait_until(Instant deadline);

 private:
  struct State;
  const std::shared_ptr<State>& state();

  Loop& loop_;
  std::shared_ptr<State> state_;  // Made on first use: most requests never wait.
};

Task<> sleep(Loop& loop, Duration duration);

// As Loop::offload(), but on a thread of its own, for work that must not keep requests from the loops' workers.
Task<> run_apart(Loop& loop, const std::function<void()>& work);

// For a command: runs the loop on this thread until the task has ended, and gives its result or throws its exception.
template <class T>
T run_to_end(Loop& loop, Task<T> task) {
  std::optional<T> result;
  std::exception_ptr exception;
  const auto run = [&](Task<T> own) -> Task<> {
    try {
      result.emplace(co_await own);
    } catch (...) {
      exception = std::current_exception();
    }
    loop.stop();
  };
  spawn(run(std::move(task)));
  loop.run();
  if (exception) std::rethrow_exception(exception);
  return std::move(*result);
}

}  // namespace reckon::net
