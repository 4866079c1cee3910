// One request's passage between its client and the replicas: feeds an Exchange and carries out its steps.
// Both shells use it. They differ in how the client is reached, and in who makes the first attempt.
#pragma once

#include "net/client.h"
#include "net/request.h"
#include "request/exchange.h"

namespace reckon::serve {

// A proxy that takes the first attempt to the replica itself, and shows us the reply.
class Carrier : public net::Reply {
 public:
  // kUnreachable means that the proxy got no reply from the replica.
  virtual net::Task<std::optional<net::CallProblem>> carry(const request::Send& send, request::Exchange& exchange) = 0;
  [[nodiscard]] virtual bool wants_head_first() const = 0;  // It shows no body until the reply has begun.
};

class Relay {
 public:
  // The Relay fills in the arrival's `wake`.
  Relay(request::Router& router, net::ConnectionPool& pool, net::Downstream& client, request::Arrival arrival,
        Carrier* carrier = nullptr);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  // Call one of these two, and then run().
  void refuse(const Error& error) { exchange_.refuse(error); }
  net::Task<> receive();

  net::Task<> run();

 private:
  using Problem = std::optional<net::CallProblem>;

  [[nodiscard]] const Limits& limits() const { return exchange_.snapshot().config.limits; }
  [[nodiscard]] const Timeouts& timeouts() const { return exchange_.snapshot().config.timeouts; }

  void on_client_left();
  net::Task<> attempt(const request::Send& send);
  net::Task<Problem> send_directly(const request::Send& send);
  void begin_reply(const net::Head& head, std::optional<size_t> length);
  net::Task<Problem> relay_events(net::Reply& reply);
  net::Task<Problem> relay_body(net::Reply& reply);
  net::Task<> pass_large_body(net::Reply& reply, std::string body, Problem problem);
  [[nodiscard]] bool can_hold_reply(size_t bytes);

  telemetry::Metrics& metrics_;
  net::ConnectionPool& pool_;
  net::Downstream& client_;
  Carrier* carrier_;
  bool sees_carried_body_;
  net::Event woken_;
  request::Exchange exchange_;
  ByteClaim body_claim_;
  ByteClaim reply_claim_;
  std::unique_ptr<net::HttpCall> call_;
  bool client_left_ = false;
  bool replied_ = false;
};

}  // namespace reckon::serve
