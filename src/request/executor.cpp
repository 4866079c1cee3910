#include "request/executor.h"

namespace reckon::request {
namespace {

class LoopWakeup final : public Wakeup {
 public:
  explicit LoopWakeup(net::Loop& loop) : event_(loop) {}

  std::function<void()> waker() override { return event_.waker(); }
  net::Task<bool> wait_until(Instant deadline) override { return event_.wait_until(deadline); }

 private:
  net::Event event_;
};

}  // namespace

net::Task<> Wakeup::wait(Instant deadline, std::stop_token cancellation) {
  const std::stop_callback on_cancel(std::move(cancellation), waker());
  co_await wait_until(deadline);
}

std::unique_ptr<Wakeup> LoopExecutor::new_wakeup() { return std::make_unique<LoopWakeup>(loop_); }

}  // namespace reckon::request
