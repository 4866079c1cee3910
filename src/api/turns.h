// What the APIs' requests have in common: turns, their content, and how the servers read flags and numbers.
#pragma once

#include "api/view.h"

namespace reckon::api {

// Content is a string or an array of parts, in any role. Anthropic's tool results are parts of a user's message.
void add_content(View& view, Role role, size_t turn, json::Value content);
void add_messages(View& view, json::Value messages);

// The servers' validation also takes numbers and booleans that are written as strings.
std::optional<double> number_in(json::Value given);
bool is_on(json::Value flag);

}  // namespace reckon::api
