// Where each API keeps its reasoning settings.
#pragma once

#include <optional>
#include <string>

#include "api/routes.h"
#include "config/families.h"
#include "json/splice.h"

namespace reckon::api {

// Nothing unless the client set a reasoning field. See View::client_reasoning.
std::optional<std::string> read_client_reasoning(json::Value body);

// Removes every such field, since one left behind can turn thinking back on.
void clear_client_reasoning(json::Value body, json::Splice& edits);

void write_switch(Api api, json::Value body, const config::Switch& setting, json::Splice& edits);

}  // namespace reckon::api
