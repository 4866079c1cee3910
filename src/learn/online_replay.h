// Runs the reasoning loop over recorded pairs of answers, as if they were traffic, counting every extra call.
#pragma once

#include "learn/evaluate.h"

namespace reckon::learn {

// A row for each file in the evaluation's data. Each seed has an order of its own. Throws a Failure for a bad row.
Table replay_online(const Evaluation& evaluation, size_t seeds);

}  // namespace reckon::learn
