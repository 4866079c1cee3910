// Sums up a run's scored requests.
#pragma once

#include "sim/simulation.h"

namespace reckon::sim {

struct Served {
  size_t replica;
  size_t prompt;
  size_t cached;
  size_t predicted;
  double ttft;
  double token_time;
};

class Scoreboard {
 public:
  explicit Scoreboard(const config::Scheduling& targets) : targets_(targets) {}

  void add(const Served& served) { served_.push_back(served); }
  // `counted` has what the run itself counted, such as refusals.
  [[nodiscard]] Report report(Report counted, size_t replicas);

 private:
  const config::Scheduling& targets_;
  std::vector<Served> served_;
};

}  // namespace reckon::sim
