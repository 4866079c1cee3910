#pragma once

#include "request/flows/flow.h"
#include "request/flows/samples.h"

namespace reckon::request {

// The flow `measured`, for a request that may have an answer already, as one with a rejected draft has.
net::Task<> answer_and_measure(Request& request, CallSpec usual, Upstream& upstream, ReplyWriter& client,
                               Samples known);

// Tells the loop of the answering call, and plans the comparison if there is to be one. `content` may be null.
void measure_answer(Request& request, CallSpec usual, const api::ReplyContent* content, Samples known);

}  // namespace reckon::request
