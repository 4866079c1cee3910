// One replica reads the prompt, and another decodes. This flow works within a call, so that drafts, comparisons and
// failover need not know of it.
#pragma once

#include "request/upstream.h"

namespace reckon::request {

// In place of one attempt, where the scheduler has picked the replica that decodes and found that a split pays.
net::Task<Tried> prefill_then_decode(Request& request, Upstream& upstream, Failover& decode,
                                     std::unique_ptr<schedule::Lease> lease);

}  // namespace reckon::request
