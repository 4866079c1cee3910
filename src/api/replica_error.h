// A replica's own error, in any server's shape, as an Error that can be written in another.
#pragma once

#include <string_view>

#include "base/error.h"

namespace reckon::api {

// Its fault is kContextOverflow if the prompt is too long for the model. It then has the words that agents look for.
Error read_replica_error(int status, std::string_view body);

}  // namespace reckon::api
