// Asks a model whether two answers in free text agree.
#pragma once

#include "api/reply_content.h"
#include "config/families.h"
#include "json/document.h"

namespace reckon::reasoning {

// The body of a chat request to a model of this family. `salt` is the client's own cache salt, if it sent one.
std::string judge_request(const config::Family& family, std::string_view question, const api::ReplyContent& first,
                          const api::ReplyContent& second, json::Value salt);

// Whether the judge found them the same. Nothing if it was unsure, or said anything else.
std::optional<bool> read_verdict(const api::ReplyContent& reply);

}  // namespace reckon::reasoning
