#include "net/task.h"

#include "base/log.h"
#include "base/text.h"

namespace reckon::net {
namespace {

struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Detached run_detached(Task<> task) {
  try {
    co_await task;
  } catch (const std::exception& error) {
    log::warn(concat("a connection was dropped after an internal error: ", error.what()));
  }
}

}  // namespace

void spawn(Task<> task) { run_detached(std::move(task)); }

}  // namespace reckon::net
