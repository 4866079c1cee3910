#pragma once

#include <span>
#include <string_view>

#include "base/gauges.h"

namespace reckon::fleet {

// From the /metrics of vLLM, SGLang or llama.cpp, one for each data-parallel rank. None if it has none of their names.
std::vector<Gauges> parse_gauges(std::string_view text);

// Their labels, or a 0 for the one rank of a server without metrics.
std::vector<uint32_t> labels_of(std::span<const Gauges> ranks);

// What concerns the whole server: its start, its sleep and its count of prompt tokens.
Gauges of_server(std::span<const Gauges> ranks);

}  // namespace reckon::fleet
