// The admin API's POST routes. Each takes {"target": ...}, and those that change something are audited.
#pragma once

#include "net/fetch.h"
#include "request/router.h"

namespace reckon::admin {

struct ActionContext {
  request::Router& router;
  net::Loop& loop;
  std::string target;
  json::Value request;
  json::Writer& out;
};

struct Action {
  std::string_view name;
  std::string_view summary;
  bool operates;
  net::Task<> (*run)(const ActionContext&);  // Throws a Failure.
};

std::span<const Action> admin_actions();

}  // namespace reckon::admin
