// The admin port: the dashboard, /healthz, /readyz and /metrics, which are open, and the admin API.
#pragma once

#include "net/server.h"
#include "request/answers.h"
#include "request/router.h"

namespace reckon::admin {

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
  Admin(request::Router& router, std::function<ServerStatus()> status) : router_(router), status_(std::move(status)) {}

  net::Task<> handle(net::HttpRequest& request) override;
  net::Task<> refuse(net::HttpRequest& request, const Error& error) override;

  // Why Reckon is not ready, or "" if it is.
  std::string_view why_not_ready();

 private:
  telemetry::ScrapeValues levels();
  request::Answer readiness();
  request::Answer answer(const net::Head& head);

  request::Router& router_;
  std::function<ServerStatus()> status_;
  bool was_ready_ = false;
};

}  // namespace reckon::admin
