// What the admin port shows of a replica's ranks together, or of one of them.
#pragma once

#include "schedule/rank.h"

namespace reckon::admin {

struct RankTotals {
  explicit RankTotals(std::span<const schedule::Rank* const> ranks) {
    const auto count = static_cast<double>(ranks.size());
    for (const schedule::Rank* rank : ranks) {
      cached_tokens += rank->index().tokens();
      cache_size += rank->index().capacity();
      index_bytes += rank->index().bytes();
      has_kv_events = has_kv_events && rank->is_mirrored();
      if (rank->has_gauges()) occupancy = occupancy.value_or(0) + rank->occupancy_with(0) / count;
      step_time += rank->step_time() / count;
      recent_picks += rank->recent_picks() / count;
    }
  }

  size_t cached_tokens = 0;
  size_t cache_size = 0;
  size_t index_bytes = 0;
  bool has_kv_events = true;
  // These three are means.
  std::optional<double> occupancy;
  double step_time = 0;
  double recent_picks = 0;
};

}  // namespace reckon::admin
