// The HTTP shell: feeds each request to an Exchange and carries out its steps. One per network thread.
#pragma once

#include "base/hash.h"
#include "net/client.h"
#include "net/server.h"
#include "router/router.h"

namespace reckon::serve {

class Traffic final : public net::Handler {
 public:
  Traffic(router::Router& router, net::Loop& loop) : router_(router), pool_(loop) {}

  net::Task<> handle(net::Request& request) override;
  net::Task<> refuse(net::Request& request, const Error& error) override;

  void prune_connections() { pool_.prune(Clock::now()); }

 private:
  router::Router& router_;
  net::ConnectionPool pool_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve
