// Reaches the replicas for one request behind Envoy. Envoy carries one attempt: the first of the call whose reply the
// client gets. Reckon makes every other attempt itself.
#pragma once

#include "serve/envoy/ext_proc_stream.h"
#include "telemetry/metrics.h"

namespace reckon::serve::envoy {

class EnvoyTransport final : public request::Transport {
 public:
  // `offered` has the endpoints to pick from. Nothing: any.
  EnvoyTransport(ExtProcStream& stream, net::ConnectionPool& pool, telemetry::Metrics& metrics, size_t most_fallbacks,
                 std::optional<std::vector<std::string>> offered)
      : stream_(stream),
        pool_(pool),
        metrics_(metrics),
        most_fallbacks_(most_fallbacks),
        offered_(std::move(offered)) {}

  std::unique_ptr<request::Connection> new_connection(bool is_relayed) override;
  [[nodiscard]] bool offers(const fleet::Replica& replica) const override;
  [[nodiscard]] bool offers_all() const override { return false; }
  [[nodiscard]] size_t most_fallbacks() const override { return most_fallbacks_; }
  [[nodiscard]] bool shows_replies() const override { return stream_.shows_reply_body(); }
  [[nodiscard]] bool can_replace_streams() const override { return false; }

 private:
  ExtProcStream& stream_;
  net::ConnectionPool& pool_;
  telemetry::Metrics& metrics_;
  size_t most_fallbacks_;
  std::optional<std::vector<std::string>> offered_;
  bool has_carried_ = false;
};

}  // namespace reckon::serve::envoy
