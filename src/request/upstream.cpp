#include "request/upstream.h"

#include "request/flows/continue_stream.h"
#include "request/flows/prefill_then_decode.h"
#include "request/flows/search_tools.h"

namespace reckon::request {
namespace {

net::Task<Call> call_once(Request& request, CallSpec spec, Upstream& upstream) {
  Failover failover(request, upstream.transport(), std::move(spec));
  co_return co_await upstream.try_replicas(failover);
}

}  // namespace

net::Task<Call> Upstream::call(CallSpec spec) {
  if (may_search_tools(request_, spec)) return search_tools(request_, std::move(spec), *this);
  return call_as_it_is(std::move(spec));
}

net::Task<Call> Upstream::call_as_it_is(CallSpec spec) {
  const auto flow = can_continue_stream(request_, spec, transport_) ? continue_stream : call_once;
  return flow(request_, std::move(spec), *this);
}

net::Task<Call> Upstream::try_replicas(Failover& failover) {
  std::optional<Call> failed;  // What the client gets unless a later attempt does better.
  for (const AttemptExtras none;;) {
    Result<std::unique_ptr<schedule::Lease>> lease = co_await failover.pick_replica();
    if (!lease && failed && lease.error().fault == Fault::kNoCapacity) co_return std::move(*failed);
    if (!lease) co_return refused(failover, lease.error());
    failed.reset();

    net::Task<Tried> trying = failover.placement().splits
                                  ? prefill_then_decode(request_, *this, failover, std::move(*lease))
                                  : attempt(failover, std::move(*lease), none);
    Tried tried = co_await trying;
    if (!tried.retries) co_return std::move(tried.call);
    failed.emplace(std::move(tried.call));
  }
}

net::Task<Tried> Upstream::attempt(Failover& failover, std::unique_ptr<schedule::Lease> lease,
                                   const AttemptExtras& extras) {
  const std::unique_ptr<EditedBody> body = failover.edit_body(extras.changes);
  const Outbound outbound = failover.outbound(*body);
  Attempt::Terms terms = failover.attempt_terms();
  terms.ticket = extras.ticket;
  terms.stop = extras.stop;
  auto attempt =
      std::make_unique<Attempt>(request_, std::move(terms), std::move(lease), failover.new_connection(transport_));
  co_await attempt->send(outbound);
  if (const fleet::Replica* other = attempt->proxy_report().served_by) {
    if (auto there = failover.follow_proxy(*other)) attempt->move_load(std::move(there));
  }

  std::optional<ReplyEvent> first;
  ReplyHead head = co_await attempt->open(first);
  const bool retries = failover.should_retry(*attempt, head, first ? std::string_view(first->bytes) : "", *body);
  if (retries) attempt.reset();
  Tried tried{{request_, failover.index(), std::move(head), std::move(first), std::move(attempt), failover.replica()},
              retries};
  co_return tried;
}

Call Upstream::refused(const Failover& failover, const Error& error) const {
  failover.record().outcome = Outcome::kRefused;
  Answer answer = error_answer(request_.head().target, error);
  ReplyHead head{answer.status, std::move(answer.headers), ReplyHead::Body::kWhole, answer.body.size()};
  return {request_, failover.index(), std::move(head), ReplyEvent{.bytes = std::move(answer.body), .is_last = true},
          nullptr,  std::nullopt};
}

}  // namespace reckon::request
