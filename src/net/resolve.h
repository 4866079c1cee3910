#pragma once

#include "base/error.h"
#include "net/loop.h"

namespace reckon::net {

// A name's IP addresses, sorted. IPv6 ones only if it has no others, so that no server is counted twice.
Task<Result<std::vector<std::string>>> resolve(Loop& loop, std::string name);

}  // namespace reckon::net
