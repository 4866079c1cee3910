// The only way from a request to the replicas.
#pragma once

#include "request/call.h"
#include "request/call_spec.h"

namespace reckon::request {

class Upstream {
 public:
  Upstream(Request& request, Transport& transport) : request_(request), transport_(transport) {}

  // Queues, picks a replica, sends, and fails over, until there is a reply that no retry could improve on. It always
  // gives a Call: with the last replica's error, or Reckon's own, if none succeeded.
  net::Task<Call> call(CallSpec spec);

  [[nodiscard]] const Transport& transport() const { return transport_; }

 private:
  Request& request_;
  Transport& transport_;
};

}  // namespace reckon::request
