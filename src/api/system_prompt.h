#pragma once

#include "api/routes.h"
#include "json/splice.h"

namespace reckon::api {

// Puts text at the start of the system prompt, making one if need be. Some templates refuse a second system message.
void prepend_system(Api api, json::Value body, std::string_view text, json::Splice& edits);

}  // namespace reckon::api
