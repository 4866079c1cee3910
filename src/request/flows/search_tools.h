// A call whose tools were trimmed. If the model searches for more, it is asked again with those added, and the client
// sees one reply without the search.
#pragma once

#include "request/upstream.h"

namespace reckon::request {

bool may_search_tools(const Request& request, const CallSpec& spec);
net::Task<Call> search_tools(Request& request, CallSpec spec, Upstream& upstream);

}  // namespace reckon::request
