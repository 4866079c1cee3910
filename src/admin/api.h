// Everything under /api/v1/ on the admin port.
#pragma once

#include "net/request.h"
#include "request/answers.h"
#include "request/router.h"

namespace reckon::admin {

constexpr std::string_view kAdminApi = "/api/v1/";

net::Task<request::Answer> answer_admin(request::Router& router, const HostPort& listen, net::HttpRequest& request,
                                        std::string name);

// Made from the tables that answer the requests.
std::string openapi_description();

}  // namespace reckon::admin
