// Errors in each API's own shape.
#pragma once

#include <string>

#include "api/routes.h"

namespace reckon::api {

int status_of(Fault fault);

std::string error_body(Api api, const Error& error);

// The last event of a stream that cannot go on. The official SDKs raise an exception on it.
std::string error_event(Api api, const Error& error, size_t events_before);

}  // namespace reckon::api
