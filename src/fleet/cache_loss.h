// Tells from one replica's metrics when it has lost its cache. A failed probe or connection is no evidence of that.
#pragma once

#include "base/gauges.h"

namespace reckon::fleet {

class CacheLossDetector {
 public:
  void note_silence() { was_silent_ = true; }
  // True once for each restart, and once for each waking from a sleep that dropped the cache.
  bool shows_loss(const Gauges& gauges);

 private:
  double latest_start_ = 0;
  double prompt_tokens_ = 0;
  bool had_dropped_cache_ = false;
  bool was_silent_ = false;
};

}  // namespace reckon::fleet
