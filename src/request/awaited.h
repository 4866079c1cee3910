// A value that another thread will give, such as an encoder's result.
#pragma once

#include "request/request.h"

namespace reckon::request {

template <class Value>
class Awaited {
 public:
  explicit Awaited(Request& request) : request_(request), wakeup_(request.executor.new_wakeup()) {}

  // What this returns may be called from any thread, even after the request has gone.
  std::function<void(Value)> receiver() {
    return [shared = shared_, wake = wakeup_->waker()](Value value) {
      {
        const std::lock_guard lock(shared->mutex);
        shared->value = std::move(value);
      }
      wake();
    };
  }

  // Nothing if it is late, or the client leaves.
  net::Task<std::optional<Value>> until(Instant deadline) {
    std::optional<Value> value = take();
    while (!value && !request_.is_cancelled() && request_.executor.now() < deadline) {
      co_await wakeup_->wait(deadline, request_.cancellation.get_token());
      value = take();
    }
    co_return value;
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::optional<Value> take() {
    const std::lock_guard lock(shared_->mutex);
    return std::exchange(shared_->value, std::nullopt);
  }

  Request& request_;
  std::unique_ptr<Wakeup> wakeup_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace reckon::request
