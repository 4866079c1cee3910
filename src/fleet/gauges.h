#pragma once

#include <optional>
#include <string_view>

#include "base/gauges.h"

namespace reckon::fleet {

// From the /metrics of vLLM, SGLang or llama.cpp, summed over its engines. Nothing if it has none of their names.
std::optional<Gauges> parse_gauges(std::string_view text);

}  // namespace reckon::fleet
