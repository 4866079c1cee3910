#include "serve/http/transport.h"

namespace reckon::serve {

net::Task<std::optional<net::CallProblem>> HttpConnection::start(const request::Outbound& outbound) {
  const Timeouts& timeouts = outbound.snapshot.config.timeouts;
  call_.emplace(pool_, outbound.replica.url, outbound.snapshot.replica_tls, timeouts);
  const net::Outgoing outgoing{outbound.method, outbound.target, outbound.headers, outbound.body};
  co_return co_await call_->start(outgoing, Clock::now() + timeouts.reply);
}

void HttpConnection::cancel() {
  if (call_) call_->cancel();
}

}  // namespace reckon::serve
