#include "fleet/cache_loss.h"

#include <algorithm>
#include <utility>

namespace reckon::fleet {
namespace {

// A start time is worked out from the boot time, which moves a little when the clock is corrected.
constexpr double kStartTolerance = 2;

}  // namespace

// Behind one address, several servers may answer in turn. So a start counts only if it is the latest so far, and a
// fallen counter only after a silence.
bool CacheLossDetector::shows_loss(const Gauges& gauges) {
  const bool has_started = latest_start_ > 0 && gauges.start_time > latest_start_ + kStartTolerance;
  const bool counts_anew = was_silent_ && gauges.prompt_tokens < prompt_tokens_;
  const bool has_woken = std::exchange(had_dropped_cache_, gauges.has_dropped_cache) && !gauges.has_dropped_cache;
  latest_start_ = std::max(latest_start_, gauges.start_time);
  prompt_tokens_ = gauges.prompt_tokens;
  was_silent_ = false;
  return has_started || counts_anew || has_woken;
}

}  // namespace reckon::fleet
