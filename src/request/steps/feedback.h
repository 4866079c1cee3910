#pragma once

#include "request/request.h"

namespace reckon::request {

// The answer to POST /reckon/feedback, in which a client grades an earlier reply.
Answer take_feedback(Request& request, std::string_view body);

}  // namespace reckon::request
