// Makes a request's background calls after its client has gone, and stops them as soon as clients need the capacity.
#pragma once

#include "request/request.h"
#include "request/transport.h"

namespace reckon::request {

// Ends a request that has been served: at once, or after its background work. `direct` must reach the replicas without
// a proxy, and last until the router's background slots are all free.
void end_request(std::unique_ptr<Request> request, Transport& direct);

}  // namespace reckon::request
