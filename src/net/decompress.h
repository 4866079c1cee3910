#pragma once

#include <string>
#include <string_view>

#include "base/budget.h"
#include "base/error.h"

namespace reckon::net {

// Undoes a Content-Encoding: gzip, deflate or zstd. Stops as soon as the result passes `limit` or `claim` cannot grow.
Result<std::string> decompress(std::string_view encoding, std::string_view bytes, size_t limit, ByteClaim& claim);

}  // namespace reckon::net
