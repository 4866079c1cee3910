// What Loop and Socket share. Only their own source files include this.
#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/intrusive/list.hpp>
#include <optional>

#include "net/loop.h"

namespace reckon::net {

// Has deadlines. They are checked in one sweep, which is far cheaper than a timer for every read and write.
class Timed : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  static constexpr Duration kSweepInterval = 50ms;

  virtual ~Timed() = default;
  // Must not resume a coroutine itself, which could change the list under the sweep.
  virtual void check_deadlines(Instant now) = 0;
};

struct Loop::State {
  boost::intrusive::list<Timed, boost::intrusive::constant_time_size<false>> timed;
  boost::asio::io_context io{1};
  boost::asio::steady_timer sweep_timer{io};
  std::optional<boost::asio::signal_set> signals;
  std::function<void(int)> handle_signal;

  void sweep_later();
  void await_signal();
};

// Suspends, and calls start(coroutine), which must arrange for it to be resumed later.
template <class Start>
struct Suspend : std::suspend_always {
  explicit Suspend(Start& function) : start(function) {}
  void await_suspend(std::coroutine_handle<> coroutine) { start(coroutine); }

  Start& start;
};

}  // namespace reckon::net
