// The HTTP shell. One per network thread.
#pragma once

#include "base/hash.h"
#include "net/client.h"
#include "net/server.h"
#include "router/exchange.h"

namespace reckon::serve {

class Traffic final : public net::Handler {
 public:
  Traffic(router::Router& router, net::ConnectionPool& pool) : router_(router), pool_(pool) {}

  net::Task<> handle(net::Request& request) override;
  net::Task<> refuse(net::Request& request, const Error& error) override;

 private:
  router::Arrival arrival_of(const net::Request& request);

  router::Router& router_;
  net::ConnectionPool& pool_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve
