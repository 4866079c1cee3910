#include "net/fetch.h"

#include "base/text.h"

namespace reckon::net {
namespace {

constexpr size_t kLargestReply = 64 * kMiB;

Task<> fetch_and_stop(Loop& loop, const Wanted& wanted, Fetched& fetched) {
  ConnectionPool pool(loop);
  fetched = co_await fetch(pool, wanted);
  loop.stop();
}

}  // namespace

std::string Fetched::problem() const { return status > 0 ? concat("it answers ", status, ", ", quote(body)) : body; }

Task<Fetched> fetch(ConnectionPool& pool, const Wanted& wanted) {
  const Instant deadline = Clock::now() + wanted.timeout;
  const Timeouts timeouts{.connect = std::min(Timeouts().connect, wanted.timeout)};
  const std::string_view body[] = {wanted.body};
  const Outgoing request{wanted.method, wanted.path, wanted.headers,
                         std::span(body).first(wanted.body.empty() ? 0 : 1)};
  Call call(pool, wanted.url, wanted.tls, timeouts);
  if (wanted.call != nullptr) *wanted.call = &call;
  Fetched fetched;
  auto problem = co_await call.start(request, deadline);
  while (!problem && !call.is_done()) {
    problem = co_await call.read_some(fetched.body, deadline);
    if (fetched.body.size() > kLargestReply) problem = {CallProblem::Kind::kBroken, "its reply is over 64 MB"};
    if (!call.is_done() && Clock::now() > deadline) problem = {CallProblem::Kind::kTimeout, "its reply takes too long"};
  }
  if (wanted.call != nullptr) *wanted.call = nullptr;
  fetched.status = problem ? 0 : call.reply_head().status;
  fetched.timed_out = problem && problem->kind == CallProblem::Kind::kTimeout;
  if (problem) fetched.body = problem->detail;
  co_return fetched;
}

Fetched fetch_now(const Wanted& wanted) {
  Loop loop;
  Fetched fetched;
  loop.post([&] { spawn(fetch_and_stop(loop, wanted, fetched)); });
  loop.run();
  return fetched;
}

}  // namespace reckon::net
