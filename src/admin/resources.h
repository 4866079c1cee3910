// The admin API's routes for what is stored: keys, tenants, usage and past requests. They may wait for a database or a
// disk.
#pragma once

#include "request/answers.h"
#include "request/router.h"

namespace reckon::admin {

struct ResourceCall {
  request::Router& router;
  std::string id;  // What the route's * stood for. One that makes something sets it, for the audit log.
  std::string_view query;
  json::Value body;

  [[nodiscard]] std::string parameter(std::string_view name) const;  // Of the query, or "".
};

struct Resource {
  std::string_view method;  // Any but GET needs the scope `operate`, and is audited.
  std::string_view path;
  std::string_view name;  // In `reckon admin` and the audit log.
  std::string_view summary;
  request::Answer (*answer)(ResourceCall&);  // Throws a Failure.
};

std::span<const Resource> admin_resources();
// Null if there is none.
const Resource* find_resource(std::string_view method, std::string_view path, std::string& id);

}  // namespace reckon::admin
