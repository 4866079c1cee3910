// All that a configuration needs, made before any of it is used, so that a bad one changes nothing.
#pragma once

#include "net/request.h"
#include "request/router.h"

namespace reckon::serve {

struct Prepared {
  request::Snapshot snapshot;
  net::ServerSettings server;
  net::ServerSettings admin_server;
  net::ServerSettings envoy_server;
  net::TlsContext valkey_tls;
  std::shared_ptr<audit::Journal> journal;
};

// Keeps the models that are `serving` where it can, and else those that an earlier reload is `loading`. Throws a
// Failure.
Prepared prepare(config::Config config, const analysis::Models& serving = {}, const analysis::Models& loading = {});

// The state of the encoders without which `next` would serve worse than `serving` does. It is unavailable if any is.
classify::EncoderState state_of_needed_encoders(const request::Snapshot& next, const request::Snapshot& serving);

}  // namespace reckon::serve
