// A flow is one way of answering a prepared request, made of calls. docs/architecture.md shows how to add one.
#pragma once

#include "request/reply_writer.h"
#include "request/upstream.h"

namespace reckon::request {

// `spec` is the call that prepare() gave. A flow gives the client exactly one reply.
using Flow = net::Task<> (*)(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// The flow for this request.
Flow choose_flow(const Request& request);

// One call, whose reply is passed on as it comes.
net::Task<> direct(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// As direct, for a request that the reasoning loop has planned. The loop learns from the reply, runaway thinking is
// closed, and a comparison may follow in the background.
net::Task<> measured(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// Asks without thinking, and serves that draft if it is safe enough. Otherwise it asks the same replica to think.
net::Task<> draft_then_think(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

}  // namespace reckon::request
