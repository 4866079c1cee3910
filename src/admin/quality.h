// What the reasoning loop has lost and saved, for the admin API and the metrics.
#pragma once

#include "json/writer.h"
#include "request/router.h"

namespace reckon::admin {

void write_quality(request::Router& router, json::Writer& out);
std::vector<telemetry::ScrapeValues::Quality> scrape_qualities(request::Router& router);

}  // namespace reckon::admin
