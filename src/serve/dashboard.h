// The dashboard's files. They hold no data, which the page asks the admin API for, so anyone may fetch them.
#pragma once

#include "router/steps.h"

namespace reckon::serve {

// For "/" and what is under "/ui/". Nothing if there is no such file.
std::optional<router::Answer> dashboard_file(std::string_view path);

}  // namespace reckon::serve
