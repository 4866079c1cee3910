// The only way from a request to the replicas.
#pragma once

#include "request/call.h"
#include "request/failover.h"

namespace reckon::request {

// One attempt's reply, and whether another attempt is to follow.
struct Tried {
  Call call;
  bool retries;
};

// What one attempt has beyond its call's spec.
struct AttemptExtras {
  api::BodyChanges changes{};
  std::optional<api::Ticket> ticket{};
  std::stop_token stop{};
};

class Upstream {
 public:
  Upstream(Request& request, Transport& transport) : request_(request), transport_(transport) {}

  // Queues, picks a replica, sends, and fails over, until there is a reply that no retry could improve on. It always
  // gives a Call: with the last replica's error, or Reckon's own, if none succeeded.
  net::Task<Call> call(CallSpec spec);

  [[nodiscard]] const Transport& transport() const { return transport_; }

  // The parts of call(), for the flows that work within a call: a search for tools, prefill and decode, and continuing
  // a stream.
  net::Task<Call> call_as_it_is(CallSpec spec);
  net::Task<Call> try_replicas(Failover& failover);
  net::Task<Tried> attempt(Failover& failover, std::unique_ptr<schedule::Lease> lease, const AttemptExtras& extras);
  // Reckon's own error, as that call's reply.
  [[nodiscard]] Call refused(const Failover& failover, const Error& error) const;

 private:
  Request& request_;
  Transport& transport_;
};

}  // namespace reckon::request
