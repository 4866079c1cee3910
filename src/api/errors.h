// Errors in each API's own shape.
#pragma once

#include <string>

#include "api/routes.h"
#include "json/writer.h"

namespace reckon::api {

struct ErrorNames {
  int status;
  std::string_view code;
  std::string_view anthropic_type;
};

ErrorNames names_of(Fault fault);
inline int status_of(Fault fault) { return names_of(fault).status; }

std::string error_body(Api api, const Error& error);

// The last event of a stream that cannot go on. The official SDKs raise an exception on it.
std::string error_event(Api api, const Error& error, size_t events_before);

// The shape that all of OpenAI's APIs share. The first writes the member "error".
void write_openai_error(json::Writer& out, const Error& error);
std::string openai_error_body(const Error& error);
std::string openai_error_event(const Error& error, size_t events_before);

}  // namespace reckon::api
