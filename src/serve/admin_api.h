// Everything under /api/v1/ on the admin port.
#pragma once

#include "net/request.h"
#include "router/router.h"
#include "router/steps.h"

namespace reckon::serve {

constexpr std::string_view kAdminApi = "/api/v1/";

net::Task<router::Answer> answer_admin(router::Router& router, const HostPort& listen, net::Request& request,
                                       std::string name);

// Made from the tables that answer the requests.
std::string openapi_description();

}  // namespace reckon::serve
