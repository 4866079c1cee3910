// Where each API keeps its reasoning settings.
#pragma once

#include <optional>
#include <string>

#include "api/view.h"
#include "config/families.h"
#include "json/splice.h"

namespace reckon::api {

// Nothing unless the client set a reasoning field. See View::client_reasoning.
std::optional<std::string> read_client_reasoning(json::Value body);
bool leaves_reasoning_open(json::Value body);

// "on" or "off" if the system prompt or a user's message has one of the family's marks, such as /no_think. The last
// one counts.
std::optional<std::string> read_marked_reasoning(const View& view, const config::Family& family);

// Removes every such field, since one left behind can turn thinking back on.
void clear_client_reasoning(json::Value body, json::Splice& edits);

void write_switch(Api api, json::Value body, const config::Switch& setting, json::Splice& edits);

// For a server whose /v1/messages has no other switch.
void write_thinking_type(bool thinks, const View& view, json::Splice& edits);

// Writes nothing if the server takes no such budget on this API.
void write_budget(Api api, const config::Server& server, size_t budget, const View& view, json::Splice& edits);

}  // namespace reckon::api
