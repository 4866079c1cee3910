// All that a configuration needs, made before any of it is used, so that a bad one changes nothing.
#pragma once

#include "net/request.h"
#include "router/router.h"

namespace reckon::serve {

struct Prepared {
  router::Snapshot snapshot;
  net::ServerSettings server;
  net::ServerSettings envoy_server;
  std::shared_ptr<audit::Journal> journal;
};

// Keeps the models of `before` where it can. Throws a Failure.
Prepared prepare(config::Config config, const router::Snapshot& before);

}  // namespace reckon::serve
