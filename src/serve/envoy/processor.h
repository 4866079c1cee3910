// Serves Envoy's ext_proc calls, with gRPC's health checks. One per network thread.
#pragma once

#include <atomic>

#include "net/client.h"
#include "net/grpc.h"
#include "request/executor.h"
#include "request/router.h"
#include "serve/http/transport.h"

namespace reckon::serve::envoy {

// What the processors of all threads have in common.
struct ProcessorStatus {
  std::atomic<bool> is_ready = false;
  std::atomic<size_t> requests = 0;
};

class Processor {
 public:
  Processor(request::Router& router, net::Loop& loop, net::ConnectionPool& pool, ProcessorStatus& processor_status)
      : router_(router),
        loop_(loop),
        executor_(loop),
        pool_(pool),
        direct_(pool),
        processor_status_(processor_status) {}

  net::Task<> serve_connection(net::Socket& socket, const net::ServerSettings& settings, const bool& draining);

 private:
  net::Task<> process(net::GrpcCall& call);
  net::Task<> report_health(net::GrpcCall& call, bool keeps_reporting, const bool& draining);

  request::Router& router_;
  net::Loop& loop_;
  request::LoopExecutor executor_;
  net::ConnectionPool& pool_;
  HttpTransport direct_;
  ProcessorStatus& processor_status_;
  Random random_ = Random::from_entropy();
};

}  // namespace reckon::serve::envoy
