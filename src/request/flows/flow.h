// A flow is one way of answering a prepared request, made of calls. docs/architecture.md shows how to add one.
#pragma once

#include "request/reply_writer.h"
#include "request/upstream.h"

namespace reckon::request {

// `spec` is the call that prepare() gave. A flow gives the client exactly one reply.
using Flow = net::Task<> (*)(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// The flow for this request, and the one for when the model is to answer it.
Flow choose_flow(const Request& request);
Flow choose_model_flow(const Request& request);

// Answers from the response cache if it can. Otherwise it runs the model's flow, and stores the reply.
net::Task<> from_cache(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// One call, whose reply is passed on as it comes.
net::Task<> direct(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// As direct, for a request that the reasoning loop has planned. The loop learns from the reply, runaway thinking is
// closed, and a comparison may follow in the background.
net::Task<> measured(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

// Asks without thinking, and serves that draft if it is safe enough. Otherwise it asks the same replica to think.
net::Task<> draft_then_think(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client);

}  // namespace reckon::request
