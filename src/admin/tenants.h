// The admin API's routes for tenants, and what those for keys share with them.
#pragma once

#include "admin/resources.h"

namespace reckon::admin {

void write_tenants(request::Router& router, json::Writer& out);
request::Answer set_tenant(ResourceCall& call);
request::Answer remove_tenant(ResourceCall& call);

// Writes the member "limits", and "budget" with what has been spent of it.
void write_quota(json::Writer& out, const config::Quota& quota, const usage::Ledger& ledger);
std::vector<telemetry::ScrapeValues::Budget> scrape_budgets(const request::Router& router);

// Both throw a Failure.
std::string plain_name(const config::Node& name);
void check_model(const config::Node& name, const fleet::Catalog& catalog);

}  // namespace reckon::admin
