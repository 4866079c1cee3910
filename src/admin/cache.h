// What the response cache and tool selection have done for each tenant, for the admin API and the metrics.
#pragma once

#include "json/writer.h"
#include "request/router.h"

namespace reckon::admin {

void write_cache(request::Router& router, json::Writer& out);
std::vector<telemetry::ScrapeValues::Cache> scrape_caches(request::Router& router);

}  // namespace reckon::admin
