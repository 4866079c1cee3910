// Trims a long list of tools to those that the request is likely to need.
#pragma once

#include "request/call_spec.h"
#include "request/request.h"

namespace reckon::request {

bool wants_tool_selection(const Request& request);
net::Task<> select_tools(Request& request);

// Adds the tools that the model has searched for, to the request's body and to any that the call has of its own.
net::Task<> add_searched_tools(Request& request, CallSpec& spec, std::string query);

}  // namespace reckon::request
