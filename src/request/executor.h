// The clock, and the ways in which a request can wait. A server gives these from its event loop, and a test fakes them.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "net/loop.h"

namespace reckon::request {

// Ends one coroutine's wait early. A wake-up that comes before the wait is kept for it.
class Wakeup {
 public:
  virtual ~Wakeup() = default;

  // What this returns may be called from any thread, even after the Wakeup has gone.
  virtual std::function<void()> waker() = 0;
  virtual net::Task<bool> wait_until(Instant deadline) = 0;

  // As wait_until(), but a cancellation also ends it.
  net::Task<> wait(Instant deadline, std::stop_token cancellation);
};

class Executor {
 public:
  virtual ~Executor() = default;

  [[nodiscard]] virtual Instant now() const = 0;
  virtual std::unique_ptr<Wakeup> new_wakeup() = 0;
  // Runs slow work on another thread, and resumes on this one.
  virtual net::Task<> offload(const std::function<void()>& work) = 0;
};

class LoopExecutor final : public Executor {
 public:
  explicit LoopExecutor(net::Loop& loop) : loop_(loop) {}

  [[nodiscard]] Instant now() const override { return Clock::now(); }
  std::unique_ptr<Wakeup> new_wakeup() override;
  net::Task<> offload(const std::function<void()>& work) override { return loop_.offload(work); }

 private:
  net::Loop& loop_;
};

}  // namespace reckon::request
