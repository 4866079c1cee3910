// The operator's log, on standard error. Pass other people's text through quote() first.
#pragma once

#include <string>
#include <string_view>

namespace reckon::log {

// From now on, lines are JSON objects, whose message is made a string by `quoted`. With null they are text.
void write_json(std::string (*quoted)(std::string_view));

void info(std::string_view message);
void warn(std::string_view message);

}  // namespace reckon::log
