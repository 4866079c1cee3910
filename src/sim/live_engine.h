// A simulated engine that steps in real time.
#pragma once

#include <map>

#include "net/loop.h"
#include "sim/engine.h"

namespace reckon::sim {

class LiveEngine {
 public:
  // A request in the engine, for as long as its client stays.
  struct Listener {
    Listener(LiveEngine& owner, const Sequence& added);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();  // NOLINT(bugprone-exception-escape): it only erases.

    LiveEngine& live;
    Sequence sequence;
    net::Event woken;  // At each token.
    std::function<void()> wake;
    bool has_left = false;
  };

  LiveEngine(net::Loop& loop, const Hardware& hardware, size_t block_tokens)
      : loop_(loop), engine_(hardware, block_tokens) {}

  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] size_t load() const { return listeners_.size(); }
  [[nodiscard]] bool is_stepping() const { return is_stepping_; }

 private:
  net::Task<> keep_stepping();

  net::Loop& loop_;
  Engine engine_;
  std::map<size_t, Listener*> listeners_;
  bool is_stepping_ = false;
};

inline Duration duration_of(double time) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(time));
}

}  // namespace reckon::sim
