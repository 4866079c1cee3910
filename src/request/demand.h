#pragma once

#include "request/call_spec.h"
#include "request/request.h"

namespace reckon::request {

// What the scheduler needs to know of a call: the replicas that are left to try, and the prompt's hashes and size.
schedule::Demand demand_of(const Request& request, const CallSpec& spec, const api::RequestBody& body,
                           const CallRecord& call);

}  // namespace reckon::request
