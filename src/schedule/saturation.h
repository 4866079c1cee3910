// How close a rank is to missing the latency targets.
#pragma once

#include "config/scheduling.h"
#include "schedule/rank.h"

namespace reckon::schedule {

// Its time for each token, with the time that prompts take from that.
double pace_of(const Rank& rank);
// No placement makes a rank faster than it is when idle, so a slow model is not held to a target that it cannot meet.
double pace_target(const Rank& rank, const config::Scheduling& settings);

// From 0 while it has room, to 1 when it is about to miss the targets.
double saturation_of(const Rank& rank, const config::Scheduling& settings);

}  // namespace reckon::schedule
