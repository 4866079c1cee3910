// The operator's log, on standard error. Pass other people's text through quote() first.
#pragma once

#include <string_view>

namespace reckon::log {

void info(std::string_view message);
void warn(std::string_view message);

}  // namespace reckon::log
