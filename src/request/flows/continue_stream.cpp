#include "request/flows/continue_stream.h"

namespace reckon::request {
namespace {

constexpr Duration kBetweenDrainChecks = 100ms;
constexpr Duration kAfterFailedMove = 5s;

class ContinuedStream final : public ReplySource {
 public:
  ContinuedStream(Request& request, Upstream& upstream, std::unique_ptr<Failover> failover, Call first)
      : request_(request),
        upstream_(upstream),
        failover_(std::move(failover)),
        call_(std::move(first)),
        stream_(failover_->body()),
        claim_(request.buffer()),
        takes_text_(failover_->dialect().server.is_vllm() || failover_->dialect().server.is_sglang()) {}

  net::Task<ReplyEvent> next() override {
    std::optional<ReplyEvent> event;
    if (ending_ || is_drained()) event = co_await move_to_other_replica();
    if (!event && ending_) co_return std::move(*ending_);
    if (!event) {
      event = co_await call_.next();
      stream_.pass(event->bytes);
    }
    if (!claim_.resize(stream_.held_bytes())) stream_.give_up();
    if ((event->failure || stream_.is_broken()) && !request_.is_cancelled()) take_break(*event);
    co_return std::move(*event);
  }

 private:
  bool is_drained() {
    const Instant now = request_.executor.now();
    if (now < next_drain_check_) return false;
    next_drain_check_ = now + kBetweenDrainChecks;
    bool is_overdue = false;
    request_.router.dispatcher.with([&](const schedule::Scheduler& scheduler) {
      const auto found = scheduler.replicas().find(*call_.replica());
      is_overdue = found != scheduler.replicas().end() && found->second.admin_state() != schedule::AdminState::kOpen &&
                   now - found->second.closed_since() >= request_.config().timeouts.drain;
    });
    return is_overdue;
  }

  // What came before the break goes to the client at once. The error waits, for the case that nobody takes over.
  void take_break(ReplyEvent& event) {
    call_.end();
    CallRecord& record = failover_->record();
    if (stream_.has_finished()) {
      event.bytes += stream_.closing_events();
      event.failure.reset();
      event.is_last = event.ends_answer = true;
      record.outcome = Outcome::kAnswered;
      if (!record.usage.output) record.usage.output = stream_.output().tokens;
      if (!record.usage.input && stream_.prompt_tokens() > 0) record.usage.input = stream_.prompt_tokens();
      return;
    }
    if (record.outcome != Outcome::kReplicaError) record.outcome = Outcome::kStreamBroken;
    ending_ = {.bytes = stream_.withheld(),
               .is_last = true,
               .events_so_far = event.events_so_far,
               .api = event.api,
               .is_stream = true};
    if (ending_->bytes.empty()) ending_->failure = event.failure;
    event.failure.reset();
    event.is_last = event.ends_answer = false;
  }

  // Gives the first event from there. A drained replica's stream is left only once another has taken it over.
  net::Task<std::optional<ReplyEvent>> move_to_other_replica() {
    const CallRecord before = failover_->record();
    const std::optional<api::BodyChanges> changes = stream_.request_for_rest(takes_text_ && !before.thinks);
    for (bool may_go_on = changes.has_value(); may_go_on;) {
      failover_->continue_stream(*changes, stream_.output());
      Call call = co_await upstream_.try_replicas(*failover_);
      may_go_on = call.head().body == ReplyHead::Body::kStream;
      if (!may_go_on) break;
      ReplyEvent first = co_await call.next();
      api::ResumableStream joined = stream_;
      joined.begin_next_part();
      joined.pass(first.bytes);
      if (joined.is_broken()) continue;

      const CallRecord now = failover_->record();
      call_ = std::move(call);
      failover_->record() = now;  // The call that ends here has written to it.
      failover_->record().first_token = before.first_token;
      stream_ = std::move(joined);
      ending_.reset();
      co_return first;
    }
    failover_->record() = before;
    next_drain_check_ = request_.executor.now() + kAfterFailedMove;
    co_return std::nullopt;
  }

  Request& request_;
  Upstream& upstream_;
  std::unique_ptr<Failover> failover_;
  Call call_;
  api::ResumableStream stream_;
  ByteClaim claim_;
  bool takes_text_;
  std::optional<ReplyEvent> ending_;  // Of a stream that has broken, should it not be continued.
  Instant next_drain_check_;
};

}  // namespace

// The body is kept until the stream ends, which must not be what fills the buffer.
bool can_continue_stream(const Request& request, const CallSpec& spec, const Transport& transport) {
  return request.config().retries.continues_streams && spec.is_relayed && transport.can_replace_streams() &&
         request.router.buffered.used() < request.router.buffered.limit() / 2 &&
         api::ResumableStream::can_resume(spec.body ? *spec.body : *request.body);
}

net::Task<Call> continue_stream(Request& request, CallSpec spec, Upstream& upstream) {
  spec.asks_for_token_ids = true;
  auto failover = std::make_unique<Failover>(request, upstream.transport(), std::move(spec));
  Call first = co_await upstream.try_replicas(*failover);
  if (first.head().body != ReplyHead::Body::kStream || failover->translates()) co_return first;

  request.keeps_body = true;
  const size_t index = failover->index();
  const std::optional<ReplicaId> replica = first.replica();
  ReplyHead head = std::move(first.head());
  co_return Call(request, index, std::move(head), std::nullopt,
                 std::make_unique<ContinuedStream>(request, upstream, std::move(failover), std::move(first)), replica);
}

}  // namespace reckon::request
