// A stream that goes on from another replica when its own dies, or has been drained for too long. This flow works
// within a call, whose further attempts write the rest, so every other flow gets it for the call that it relays.
#pragma once

#include "request/upstream.h"

namespace reckon::request {

bool can_continue_stream(const Request& request, const CallSpec& spec, const Transport& transport);

net::Task<Call> continue_stream(Request& request, CallSpec spec, Upstream& upstream);

}  // namespace reckon::request
