// How one attempt reaches one replica: over Reckon's own connections, through Envoy, or from a test's script.
#pragma once

#include "net/client.h"
#include "request/snapshot.h"

namespace reckon::request {

// The request that one replica is sent.
struct Outbound {
  const Snapshot& snapshot;
  const fleet::Replica& replica;
  std::string_view model;
  std::string_view method;
  std::string_view target;
  net::HeaderBlock headers;
  std::span<const std::string_view> body;
  std::vector<const fleet::Replica*> fallbacks{};  // Others that can take the same request, for a proxy's own retries.
};

// What a proxy that carries an attempt changes about it.
struct ProxyReport {
  const fleet::Replica* served_by = nullptr;  // One of the fallbacks, if the proxy went on to it.
  bool may_retry = true;
  bool is_proxys_own = false;     // The reply says nothing of the replica's health.
  bool wants_head_first = false;  // It shows no body until the client has been given the reply's head.
  bool shows_body = true;
};

class Connection : public net::Reply {
 public:
  // Sends the request and reads the reply's head. Of the Outbound, only the snapshot is needed afterwards.
  virtual net::Task<std::optional<net::CallProblem>> start(const Outbound& outbound) = 0;
  // Makes whatever is waiting on it fail soon.
  virtual void cancel() = 0;
  // Called before another reply is given in place of this one.
  virtual net::Task<> abandon() { co_return; }
  // Of a stream that it rewrites, and so may hold back.
  [[nodiscard]] virtual size_t events_received() const { return 0; }
  [[nodiscard]] virtual ProxyReport proxy_report() const { return {}; }
};

class Transport {
 public:
  virtual ~Transport() = default;

  // `is_relayed` is the CallSpec's.
  virtual std::unique_ptr<Connection> new_connection(bool is_relayed) = 0;

  // What a proxy allows: the replicas that may be picked, how many fallbacks it takes, and whether it shows replies.
  [[nodiscard]] virtual bool offers(const fleet::Replica& /*replica*/) const { return true; }
  [[nodiscard]] virtual bool offers_all() const { return true; }
  [[nodiscard]] virtual size_t most_fallbacks() const { return 0; }
  [[nodiscard]] virtual bool shows_replies() const { return true; }
  [[nodiscard]] virtual bool can_replace_streams() const { return true; }  // Once they have begun.
};

}  // namespace reckon::request
