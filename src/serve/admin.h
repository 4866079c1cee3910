// The admin port: the dashboard, /healthz, /readyz and /metrics, which are open, and the admin API.
#pragma once

#include "net/server.h"
#include "router/router.h"
#include "router/steps.h"

namespace reckon::serve {

struct ServerStatus {
  bool probed_all;
  bool draining;
  size_t connections;
  HostPort admin_address;
  std::optional<bool> store_up{};
  size_t discovery_failing = 0;
};

class Admin final : public net::Handler {
 public:
  Admin(router::Router& router, std::function<ServerStatus()> status) : router_(router), status_(std::move(status)) {}

  net::Task<> handle(net::Request& request) override;
  net::Task<> refuse(net::Request& request, const Error& error) override;

  // Why Reckon is not ready, or "" if it is.
  std::string_view obstacle();

 private:
  router::Levels levels();
  router::Answer readiness();
  router::Answer answer(const net::Head& head);

  router::Router& router_;
  std::function<ServerStatus()> status_;
  bool was_ready_ = false;
};

}  // namespace reckon::serve
