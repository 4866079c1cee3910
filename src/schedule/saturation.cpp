#include "schedule/saturation.h"

#include <algorithm>

namespace reckon::schedule {

double pace_of(const Rank& rank) {
  constexpr double kBusyDiscount = 0.85;  // Running requests still get some tokens while prompts are read.
  return rank.step_time() / (1 - kBusyDiscount * std::min(rank.busy_share(), 1.0));
}

double pace_target(const Rank& rank, const config::Scheduling& settings) {
  return std::max(seconds(settings.token_target), 2 * rank.timing().step(1, 0));
}

double saturation_of(const Rank& rank, const config::Scheduling& settings) {
  if (rank.is_late() || rank.in_flight() >= settings.max_in_flight) return 1;
  if (rank.reads_at_once()) return 0;
  const double by_pace = rank.in_flight() > 1 ? 2 * pace_of(rank) / pace_target(rank, settings) - 1 : 0;
  const double by_queue = 4 * rank.work_ahead() / seconds(settings.ttft_target);
  return std::clamp(std::max(by_pace, by_queue), 0.0, 1.0);
}

}  // namespace reckon::schedule
