// Simulated replicas on loopback, in real time, for trying Reckon without a GPU. They serve chat completions only.
#pragma once

#include <deque>
#include <thread>

#include "net/server.h"
#include "sim/engine.h"

namespace reckon::sim {

class DemoFleet {
 public:
  explicit DemoFleet(size_t replicas, const std::vector<Hardware>& hardware = {kHardware[0]}, size_t ranks = 1);
  ~DemoFleet();

  [[nodiscard]] std::vector<Url> urls() const;

 private:
  class Replica;

  net::Task<> close();

  net::Loop loop_;
  std::vector<std::unique_ptr<Replica>> replicas_;
  std::jthread thread_;
};

}  // namespace reckon::sim
