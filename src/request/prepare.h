#pragma once

#include <variant>

#include "net/request.h"
#include "request/call_spec.h"
#include "request/request.h"

namespace reckon::request {

// The call that would answer the request, or the answer that Reckon gives without one.
using Prepared = std::variant<CallSpec, Answer>;

// Everything that happens to a request before a replica is picked. If the client leaves meanwhile, it returns early,
// and the result is not to be used.
net::Task<Prepared> prepare(Request& request, net::Downstream& client);

}  // namespace reckon::request
