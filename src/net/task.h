// A coroutine that starts when it is awaited, on the thread of its event loop.
//
// GCC 12 destroys twice an aggregate, a capturing lambda or the result of ?: that is built inside a co_await
// expression. Name such a value first.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace reckon::net {

template <class T>
struct TaskResult {
  std::optional<T> value;

  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskResult<T> {
    std::coroutine_handle<> waiter = std::noop_coroutine();
    std::exception_ptr exception;

    struct ResumeWaiter : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().waiter;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeWaiter final_suspend() noexcept { return {}; }
    void unhandled_exception() { exception = std::current_exception(); }
  };

  Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (coroutine_) coroutine_.destroy();
  }

  // Running the task here, and not by symmetric transfer, keeps the stack flat in unoptimised builds too.
  bool await_ready() {
    coroutine_.resume();
    return coroutine_.done();
  }
  void await_suspend(std::coroutine_handle<> waiter) { coroutine_.promise().waiter = waiter; }
  T await_resume() {
    if (coroutine_.promise().exception) std::rethrow_exception(coroutine_.promise().exception);
    return coroutine_.promise().take();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

  std::coroutine_handle<promise_type> coroutine_;
};

// Starts a task that nobody waits for. An exception that escapes it is logged.
void spawn(Task<> task);

}  // namespace reckon::net
