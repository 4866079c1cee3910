// What the log says, as JSON objects.
#pragma once

#include "decision/decision.h"
#include "json/writer.h"

namespace reckon::audit {

constexpr int kFormatVersion = 1;

std::string timestamp(WallTime time);                              // RFC 3339, in UTC.
void write_choices(json::Writer& line, const Decision& decision);  // What is known before the reply.
std::string format_record(const Decision& decision);

// Begins the record of anything else that happens.
json::Writer begin_event(std::string_view event);

}  // namespace reckon::audit
