// The dashboard's files. They hold no data, which the page asks the admin API for, so anyone may fetch them.
#pragma once

#include "request/answers.h"

namespace reckon::admin {

// For "/" and what is under "/ui/". Nothing if there is no such file.
std::optional<request::Answer> dashboard_file(std::string_view path);

}  // namespace reckon::admin
