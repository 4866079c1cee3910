#include "request/upstream.h"

#include "request/failover.h"

namespace reckon::request {
namespace {

Call refused_call(Request& request, const Failover& failover, const Error& error) {
  failover.record().outcome = Outcome::kRefused;
  Answer answer = error_answer(request.head().target, error);
  ReplyHead head{answer.status, std::move(answer.headers), ReplyHead::Body::kWhole, answer.body.size()};
  return {request, failover.index(), std::move(head), ReplyEvent{.bytes = std::move(answer.body), .is_last = true},
          nullptr, std::nullopt};
}

}  // namespace

net::Task<Call> Upstream::call(CallSpec spec) {
  Failover failover(request_, transport_, std::move(spec));
  std::optional<Call> failed;  // What the client gets unless a later attempt does better.
  for (;;) {
    Result<std::unique_ptr<schedule::Lease>> lease = co_await failover.pick_replica();
    if (!lease && failed && lease.error().fault == Fault::kNoCapacity) co_return std::move(*failed);
    if (!lease) co_return refused_call(request_, failover, lease.error());
    failed.reset();

    const std::unique_ptr<EditedBody> body = failover.edit_body();
    const Outbound outbound = failover.outbound(*body);
    auto attempt = std::make_unique<Attempt>(request_, failover.attempt_terms(), std::move(*lease),
                                             transport_.new_connection(failover.spec().is_relayed));
    co_await attempt->send(outbound);
    if (const fleet::Replica* other = attempt->proxy_report().served_by) {
      if (auto there = failover.follow_proxy(*other)) attempt->move_load(std::move(there));
    }

    std::optional<ReplyEvent> first;
    ReplyHead head = co_await attempt->open(first);
    const bool retries = failover.should_retry(*attempt, head, *body);
    if (retries) attempt.reset();
    Call call(request_, failover.index(), std::move(head), std::move(first), std::move(attempt), failover.replica());
    if (!retries) co_return call;
    failed.emplace(std::move(call));
  }
}

}  // namespace reckon::request
