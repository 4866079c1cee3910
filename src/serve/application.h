#pragma once

#include <functional>

#include "config/config.h"

namespace reckon::serve {

// Serves until SIGTERM or SIGINT has drained it. SIGHUP calls `load` again. Throws a Failure if it cannot start.
// `started` gets the traffic port's URL.
void run(const std::function<config::Config()>& load, const std::function<void(const Url&)>& started);

}  // namespace reckon::serve
