#include "sim/live_engine.h"

namespace reckon::sim {

LiveEngine::Listener::Listener(LiveEngine& owner, const Sequence& added)
    : live(owner), sequence(added), woken(owner.loop_), wake(woken.waker()) {
  live.listeners_[sequence.id] = this;
  live.engine_.add(sequence);
  if (!live.is_stepping_) net::spawn(live.keep_stepping());
}

LiveEngine::Listener::~Listener() {  // NOLINT(bugprone-exception-escape): it only erases.
  live.engine_.abort(sequence.id);
  live.listeners_.erase(sequence.id);
}

net::Task<> LiveEngine::keep_stepping() {
  is_stepping_ = true;
  net::Event never(loop_);
  for (Instant end = Clock::now(); engine_.has_work();) {
    end += duration_of(engine_.begin_step());
    co_await never.wait_until(end);
    engine_.end_step([&](const Sequence& sequence) {
      listeners_.at(sequence.id)->sequence = sequence;
      listeners_.at(sequence.id)->wake();
    });
  }
  is_stepping_ = false;
}

}  // namespace reckon::sim
