#include "serve/envoy/transport.h"

#include "serve/envoy/messages.h"
#include "serve/http/transport.h"

namespace reckon::serve::envoy {
namespace {

class CarriedConnection final : public request::Connection {
 public:
  CarriedConnection(ExtProcStream& stream, net::ConnectionPool& pool, telemetry::Metrics& metrics)
      : stream_(stream), pool_(pool), metrics_(metrics) {}

  net::Task<std::optional<net::CallProblem>> start(const request::Outbound& outbound) override {
    const std::optional<net::CallProblem> problem = co_await stream_.carry(outbound, report_);
    if (!problem || problem->kind != net::CallProblem::Kind::kUnreachable || !report_.may_retry || is_cancelled_)
      co_return problem;
    // Envoy does not say whether the replica is down or its own connection was stale. Asking the replica tells.
    metrics_.count_retry("envoy");
    report_ = {};
    direct_ = std::make_unique<HttpConnection>(pool_);
    co_return co_await direct_->start(outbound);
  }

  [[nodiscard]] const net::Head& reply_head() const override { return reply().reply_head(); }
  net::Task<std::optional<net::CallProblem>> read_some(std::string& body, Instant deadline) override {
    return reply().read_some(body, deadline);
  }
  [[nodiscard]] bool is_done() const override { return reply().is_done(); }
  [[nodiscard]] request::ProxyReport proxy_report() const override { return report_; }

  void cancel() override {
    is_cancelled_ = true;
    if (direct_) direct_->cancel();
  }

  // Envoy must have shown the end of this reply before it can be given another.
  net::Task<> abandon() override {
    constexpr Duration kLongestWait = 1s;
    constexpr size_t kMostSkippedBytes = 16 * kKiB;
    const Instant deadline = Clock::now() + kLongestWait;
    std::string skipped;
    std::optional<net::CallProblem> problem;
    while (!direct_ && !problem && !is_done() && skipped.size() < kMostSkippedBytes)
      problem = co_await read_some(skipped, deadline);
  }

 private:
  [[nodiscard]] net::Reply& reply() const { return direct_ ? static_cast<net::Reply&>(*direct_) : stream_; }

  ExtProcStream& stream_;
  net::ConnectionPool& pool_;
  telemetry::Metrics& metrics_;
  request::ProxyReport report_;
  std::unique_ptr<HttpConnection> direct_;
  bool is_cancelled_ = false;
};

}  // namespace

std::unique_ptr<request::Connection> EnvoyTransport::new_connection(bool is_relayed) {
  if (is_relayed && !std::exchange(has_carried_, true))
    return std::make_unique<CarriedConnection>(stream_, pool_, metrics_);
  return std::make_unique<HttpConnection>(pool_);
}

bool EnvoyTransport::offers(const fleet::Replica& replica) const {
  return !replica.endpoint.empty() && (!offered_ || is_among(replica.endpoint, *offered_));
}

}  // namespace reckon::serve::envoy
