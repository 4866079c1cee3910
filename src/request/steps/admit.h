// Who sent a request, and whether it may come in. Each step gives the refusal, if there is one.
#pragma once

#include "request/request.h"

namespace reckon::request {

// Finds the route and the tenant.
std::optional<Answer> identify(Request& request);

// The first is called before the body is read, so that uploads count too, and the second once its size is known.
std::optional<Answer> open_quota(Request& request);
std::optional<Answer> charge_quota(Request& request);

}  // namespace reckon::request
