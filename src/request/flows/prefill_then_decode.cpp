#include "request/flows/prefill_then_decode.h"

namespace reckon::request {
namespace {

// vLLM: the prefill replica answers first, with a ticket. Whatever goes wrong, the decode replica can do all alone.
net::Task<Tried> one_after_the_other(Request& request, Upstream& upstream, Failover& decode,
                                     std::unique_ptr<schedule::Lease> lease) {
  decode.stop_splitting();  // A ticket is good for one attempt.
  Call prefill = co_await upstream.try_replicas(decode.prefill_call(api::asking_for_ticket(decode.body())));
  const ReplyEvent* reply = co_await prefill.read_ahead();
  if (request.is_cancelled() || prefill.head().status / 100 == 4) {
    decode.record().outcome = request.is_cancelled() ? Outcome::kClientLeft : Outcome::kStopped;
    Tried refused{std::move(prefill), false};
    co_return refused;
  }

  AttemptExtras extras;
  if (prefill.has_succeeded()) extras.ticket = api::read_ticket(reply->bytes);
  if (extras.ticket) extras.changes.emplace_back("kv_transfer_params", extras.ticket->json);
  if (!extras.ticket) decode.record().prefill = prefill.has_succeeded() ? "no_ticket" : "prefill_failed";
  prefill.stop();
  lease->end_remote_prefill(extras.ticket.has_value(), request.executor.now());

  Tried tried = co_await upstream.attempt(decode, std::move(lease), extras);
  if (!extras.ticket || tried.call.has_succeeded()) co_return tried;
  decode.record().prefill = "decode_failed";
  // A replica's error may quote the request, and so the ticket.
  tried.call.end();
  tried.call = upstream.refused(decode, {Fault::kUpstream, "the replica failed after another had read the prompt",
                                         "Reckon could not try again", "try again"});
  decode.record().outcome = Outcome::kReplicaError;
  co_return tried;
}

// What the two calls of SGLang's protocol know of each other. Either would wait minutes for a partner that has failed.
struct Pair {
  std::stop_source stop_prefill;
  std::stop_source stop_decode;
  std::optional<Tried> failed_prefill;
  bool has_prefill_ended = false;
  bool has_decode_begun = false;
  std::function<void()> wake;
};

net::Task<> run_prefill(Upstream& upstream, Failover& prefill, std::unique_ptr<schedule::Lease> lease,
                        AttemptExtras extras, Pair& pair) {
  const std::unique_ptr<Pair, void (*)(Pair*)> at_end(&pair, [](Pair* own) {
    own->has_prefill_ended = true;
    own->wake();
  });
  Tried tried = co_await upstream.attempt(prefill, std::move(lease), extras);
  for (bool goes_on = tried.call.has_succeeded(); goes_on;) {
    const ReplyEvent event = co_await tried.call.next();
    goes_on = !event.is_last;
  }
  const bool was_read = tried.call.has_succeeded() && prefill.record().outcome == Outcome::kAnswered;
  if (was_read || pair.stop_prefill.stop_requested() || pair.has_decode_begun) {
    prefill.keep_replica("prefill");
    co_return;
  }
  if (tried.call.has_succeeded()) {
    tried = {upstream.refused(prefill, {Fault::kUpstream, "the prefill replica failed", "", "try again"}), true};
    prefill.record().outcome = Outcome::kReplicaError;
  }
  pair.failed_prefill = std::move(tried);
  pair.stop_decode.request_stop();
}

// The prefill replica has normally answered by the decode replica's first token.
net::Task<> await_prefill(Request& request, Pair& pair, Wakeup& wakeup) {
  constexpr Duration kLongestAfterDecode = 2s;
  const Instant deadline = request.executor.now() + kLongestAfterDecode;
  while (!pair.has_prefill_ended) {
    const bool is_limited = pair.has_decode_begun && !pair.stop_prefill.stop_requested();
    co_await wakeup.wait_until(is_limited ? deadline : request.executor.now() + 1min);
    if (is_limited && request.executor.now() >= deadline) pair.stop_prefill.request_stop();
  }
}

// SGLang: both get the request at once, and neither can serve it alone.
net::Task<Tried> both_at_once(Request& request, Upstream& upstream, Failover& decode,
                              std::unique_ptr<schedule::Lease> lease) {
  Failover& prefill = decode.prefill_call({});
  Result<std::unique_ptr<schedule::Lease>> prefill_lease = co_await prefill.pick_replica();
  if (!prefill_lease) {
    decode.give_up_model();
    decode.record().prefill = "prefill_failed";
    Tried refused{upstream.refused(decode, prefill_lease.error()), true};
    co_return refused;
  }
  const schedule::Placement place = prefill.placement();
  const std::unique_ptr<Wakeup> wakeup = request.executor.new_wakeup();
  Pair pair{.wake = wakeup->waker()};
  AttemptExtras extras{
      api::with_new_room(decode.body(), {prefill.catalog().replicas().at(place.replica).url.address.host,
                                         decode.spec().plan.model().bootstrap_port, place.rank, place.ranks}),
      {},
      pair.stop_prefill.get_token()};
  net::spawn(run_prefill(upstream, prefill, std::move(*prefill_lease), extras, pair));

  extras.stop = pair.stop_decode.get_token();
  if (place.ranks > 1) extras.changes.emplace_back("disagg_prefill_dp_rank", concat(place.rank));
  std::optional<Tried> tried;
  std::exception_ptr thrown;
  try {
    if (!pair.failed_prefill) tried = co_await upstream.attempt(decode, std::move(lease), extras);
  } catch (...) {
    thrown = std::current_exception();  // The other call refers to this frame, so it must end first.
  }
  const bool has_succeeded = tried && tried->call.has_succeeded();
  if (!has_succeeded) pair.stop_prefill.request_stop();
  // Behind a proxy, only the reply's head has come.
  pair.has_decode_begun = has_succeeded && upstream.transport().can_replace_streams();
  co_await await_prefill(request, pair, *wakeup);
  if (thrown) std::rethrow_exception(thrown);
  if (!pair.failed_prefill || has_succeeded) co_return std::move(*tried);

  decode.record().prefill = "prefill_failed";
  const bool may_retry = !tried || tried->retries;
  const bool is_final = pair.failed_prefill->call.head().status / 100 == 4;
  pair.failed_prefill->retries ? decode.keep_replica("prefill") : decode.give_up_model();
  Tried failed{std::move(pair.failed_prefill->call), may_retry && !is_final};
  co_return failed;
}

}  // namespace

net::Task<Tried> prefill_then_decode(Request& request, Upstream& upstream, Failover& decode,
                                     std::unique_ptr<schedule::Lease> lease) {
  const auto protocol = decode.dialect().server.is_sglang() ? both_at_once : one_after_the_other;
  return protocol(request, upstream, decode, std::move(lease));
}

}  // namespace reckon::request
