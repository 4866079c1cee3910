// Serves clients over HTTP. One per network thread.
#pragma once

#include "base/hash.h"
#include "net/server.h"
#include "request/request.h"
#include "serve/http/transport.h"

namespace reckon::serve {

class HttpHandler final : public net::Handler {
 public:
  HttpHandler(request::Router& router, net::Loop& loop, net::ConnectionPool& pool)
      : router_(router), executor_(loop), transport_(pool) {}

  net::Task<> handle(net::HttpRequest& client) override;
  net::Task<> refuse(net::HttpRequest& client, const Error& error) override;

 private:
  request::Arrival arrival_of(const net::HttpRequest& client);

  request::Router& router_;
  request::LoopExecutor executor_;
  HttpTransport transport_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve
