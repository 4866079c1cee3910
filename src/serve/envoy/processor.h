// The ext_proc shell, with gRPC's health checks. One per network thread.
#pragma once

#include <atomic>

#include "net/client.h"
#include "net/grpc.h"
#include "router/router.h"

namespace reckon::serve::envoy {

// What the processors of all threads have in common.
struct Standing {
  std::atomic<bool> is_ready = false;
  std::atomic<size_t> requests = 0;
};

class Processor {
 public:
  Processor(router::Router& router, net::Loop& loop, net::ConnectionPool& pool, Standing& standing)
      : router_(router), loop_(loop), pool_(pool), standing_(standing) {}

  net::Task<> converse(net::Socket& socket, const net::ServerSettings& settings, const bool& draining);

 private:
  net::Task<> process(net::GrpcCall& call);
  net::Task<> report_health(net::GrpcCall& call, bool keeps_reporting, const bool& draining);

  router::Router& router_;
  net::Loop& loop_;
  net::ConnectionPool& pool_;
  Standing& standing_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve::envoy
