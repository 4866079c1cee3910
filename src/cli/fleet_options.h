#pragma once

#include "cli/commands.h"
#include "config/config.h"

namespace reckon::cli {

// The file, with the command line laid over it, and then any simulated replicas. Throws a Failure if that leaves no
// model.
config::Config configure(const FleetOptions& options, const std::vector<Url>& simulated);

}  // namespace reckon::cli
