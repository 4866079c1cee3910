#include "net/fetch.h"

#include "base/text.h"

namespace reckon::net {
namespace {

constexpr size_t kLargestReply = 64 * kMiB;

Task<> fetch_and_stop(Loop& loop, const FetchRequest& wanted, FetchResult& fetched) {
  ConnectionPool pool(loop);
  fetched = co_await fetch(pool, wanted);
  loop.stop();
}

}  // namespace

std::string FetchResult::problem() const {
  return status > 0 ? concat("it answers ", status, ", ", quote(body)) : body;
}

Task<FetchResult> fetch(ConnectionPool& pool, const FetchRequest& wanted) {
  const Instant deadline = Clock::now() + wanted.timeout;
  const Timeouts timeouts{.connect = std::min(Timeouts().connect, wanted.timeout)};
  const std::string_view body[] = {wanted.body};
  const Outgoing request{wanted.method, wanted.path, wanted.headers,
                         std::span(body).first(wanted.body.empty() ? 0 : 1)};
  HttpCall call(pool, wanted.url, wanted.tls, timeouts);
  if (wanted.call != nullptr) *wanted.call = &call;
  FetchResult fetched;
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

FetchResult fetch_now(const FetchRequest& wanted) {
  Loop loop;
  FetchResult fetched;
  loop.post([&] { spawn(fetch_and_stop(loop, wanted, fetched)); });
  loop.run();
  return fetched;
}

}  // namespace reckon::net
