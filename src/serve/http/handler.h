// Serves clients over HTTP. One per network thread.
#pragma once

#include "base/hash.h"
#include "net/client.h"
#include "net/server.h"
#include "request/exchange.h"

namespace reckon::serve {

class HttpHandler final : public net::Handler {
 public:
  HttpHandler(request::Router& router, net::ConnectionPool& pool) : router_(router), pool_(pool) {}

  net::Task<> handle(net::HttpRequest& request) override;
  net::Task<> refuse(net::HttpRequest& request, const Error& error) override;

 private:
  request::Arrival arrival_of(const net::HttpRequest& request);

  request::Router& router_;
  net::ConnectionPool& pool_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve
