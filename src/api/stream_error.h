// An error that a replica reports inside a stream, after it has answered 200.
#pragma once

#include <optional>
#include <string>

#include "json/document.h"

namespace reckon::api {

struct StreamError {
  int status;        // What the replica would have answered, had it known in time.
  std::string body;  // The same error as a whole reply.
};

// Nothing if the event is no error, on any of the APIs.
std::optional<StreamError> read_stream_error(json::Value event);

}  // namespace reckon::api
