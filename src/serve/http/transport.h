// Reaches the replicas over Reckon's own connections.
#pragma once

#include "request/transport.h"

namespace reckon::serve {

class HttpConnection final : public request::Connection {
 public:
  explicit HttpConnection(net::ConnectionPool& pool) : pool_(pool) {}

  net::Task<std::optional<net::CallProblem>> start(const request::Outbound& outbound) override;
  [[nodiscard]] const net::Head& reply_head() const override { return call_->reply_head(); }
  net::Task<std::optional<net::CallProblem>> read_some(std::string& body, Instant deadline) override {
    return call_->read_some(body, deadline);
  }
  [[nodiscard]] bool is_done() const override { return call_->is_done(); }
  void cancel() override;

 private:
  net::ConnectionPool& pool_;
  std::optional<net::HttpCall> call_;
};

// One per network thread.
class HttpTransport final : public request::Transport {
 public:
  explicit HttpTransport(net::ConnectionPool& pool) : pool_(pool) {}

  std::unique_ptr<request::Connection> new_connection(bool /*is_relayed*/) override {
    return std::make_unique<HttpConnection>(pool_);
  }

 private:
  net::ConnectionPool& pool_;
};

}  // namespace reckon::serve
