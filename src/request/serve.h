// One request from its head to its last byte, however it came: prepare it, answer it by a flow, and record it.
#pragma once

#include "net/request.h"
#include "request/flows/flow.h"

namespace reckon::request {

// `choose` is for tests, which bring flows of their own.
net::Task<> serve(Request& request, net::Downstream& client, Transport& transport,
                  Flow (*choose)(const Request&) = choose_flow);

// For a request that the server could not read or has no room for. Its head may be incomplete.
net::Task<> serve_refusal(Request& request, net::Downstream& client, const Error& error);

}  // namespace reckon::request
