#include "request/attempt.h"

#include "base/text.h"
#include "net/request.h"
#include "request/headers.h"

namespace reckon::request {
namespace {

using Kind = net::CallProblem::Kind;

// The scheduler hears of a stream's growth this seldom, because each report takes its lock.
constexpr size_t kEventsPerReport = 32;
// This much of a reply is held without a claim, so that a full buffer does not break ordinary replies.
constexpr size_t kUnclaimedReplyBytes = 16 * kKiB;

bool is_event_stream(const net::Head& reply) {
  return reply.status == 200 && lower(reply.get("content-type")).starts_with("text/event-stream") && !is_encoded(reply);
}

// Nothing where the replica is not to blame, and has not shown that it is well either.
std::optional<schedule::Verdict> verdict_of(const std::optional<net::CallProblem>& problem, int status) {
  using schedule::Verdict;
  if (problem ? problem->is_own_limit() : is_busy(status)) return std::nullopt;
  if (problem) return problem->kind == Kind::kUnreachable ? Verdict::kUnreachable : Verdict::kFailed;
  return is_replicas_failure(status) ? Verdict::kFailed : Verdict::kServed;
}

// The replica's address stays out of it: that is for the operator, in the log and the audit record.
Error describe(const net::CallProblem& problem) {
  switch (problem.kind) {
    case Kind::kUnreachable:
      return {Fault::kNoCapacity, "cannot reach a replica", problem.detail,
              "check that the backend is running; Reckon's log has its address"};
    case Kind::kTimeout:
      return {Fault::kUpstreamTimeout, "the replica was silent for too long", "",
              "try again, or raise timeouts.reply and timeouts.stream_idle"};
    case Kind::kNoMemory: return net::memory_is_full();
    case Kind::kTooLarge:
      return {Fault::kUpstream, "the reply is too large to be read whole, as restoring masked values needs",
              "it passes limits.reply_buffer", "ask for a stream, or raise that limit"};
    case Kind::kBroken: break;
  }
  return {Fault::kUpstream, "the replica failed before its answer was complete", problem.detail, "try again"};
}

// A continuation's prompt has the earlier output in it.
Usage with_earlier_output(Usage usage, api::EarlierOutput earlier) {
  if (earlier.tokens == 0) return usage;
  if (usage.input) usage.input = std::max<int64_t>(*usage.input - earlier.tokens, 0);
  if (usage.output) *usage.output += earlier.tokens;
  if (usage.reasoning) *usage.reasoning += earlier.reasoning;
  if (usage.input && usage.cached) usage.cached = std::min(usage.cached, usage.input);
  return usage;
}

// A replica that has fetched the blocks reports the prefill replica's cached tokens, or in older releases nearly all.
bool shows_own_prefill(const Usage& usage, const api::Ticket& ticket) {
  return usage.input && usage.cached && usage.cached != ticket.cached_tokens && *usage.cached < *usage.input * 9 / 10;
}

ReplyEvent broken_off(Error error) { return {.is_last = true, .failure = std::move(error)}; }

}  // namespace

Attempt::Attempt(Request& request, Terms terms, std::unique_ptr<schedule::Lease> lease,
                 std::unique_ptr<Connection> connection)
    : request_(request),
      terms_(std::move(terms)),
      lease_(std::move(lease)),
      connection_(std::move(connection)),
      on_cancel_(request.cancellation.get_token(), [this] { connection_->cancel(); }),
      on_stop_(terms_.stop, [this] { connection_->cancel(); }),
      claim_(request.buffer()) {}

Attempt::~Attempt() {
  if (has_ended_) return;
  if (stream_) take_facts(stream_->facts());
  // SDKs hang up on the last event, which can be before the replica's last byte.
  if (stream_ && stream_->has_ended()) end(std::nullopt);
  lease_->end(std::nullopt, request_.executor.now());
}

net::Task<> Attempt::send(const Outbound& outbound) {
  problem_ = co_await connection_->start(outbound);
  proxy_ = connection_->proxy_report();
}

void Attempt::move_load(std::unique_ptr<schedule::Lease> lease) {
  std::exchange(lease_, std::move(lease))->end(schedule::Verdict::kFailed, request_.executor.now());
}

net::Task<ReplyHead> Attempt::open(std::optional<ReplyEvent>& first) {
  if (proxy_.is_proxys_own) lease_->end(std::nullopt, request_.executor.now());
  if (problem_) co_return fail_at_start(first);
  const net::Head& reply = connection_->reply_head();
  status_ = reply.status;
  ReplyHead head{status_, headers_for_client(reply), ReplyHead::Body::kPieces};
  if (proxy_.shows_body && is_event_stream(reply)) {
    stream_.emplace(terms_.api, terms_.hides_usage);
    head.body = ReplyHead::Body::kStream;
  }
  if (!proxy_.wants_head_first) {
    head.length = stream_ ? std::nullopt : reply.content_length;
    first = co_await next();
    if (first->failure && first->bytes.empty()) co_return fail_at_start(first);
  }
  if (first && began_with_error()) {
    // The error stands for the whole reply, which the replica would have given had it known in time.
    co_await connection_->abandon();
    net::Head as_whole = reply;
    for (net::Header& header : as_whole.headers) {
      if (same_ignoring_case(header.name, "content-type")) header.value = "application/json";
    }
    first = ReplyEvent{.bytes = stream_->error()->body, .is_last = true};
    head = {status_ = stream_->error()->status, headers_for_client(as_whole)};
    stream_.reset();
    end(std::nullopt);
  }
  if (stream_ && reply.get("x-accel-buffering").empty()) head.headers.add("x-accel-buffering", "no");
  if (!stream_ && first && first->is_last)
    head = {status_, std::move(head.headers), ReplyHead::Body::kWhole, first->bytes.size()};
  is_open_ = true;
  co_return head;
}

ReplyHead Attempt::fail_at_start(std::optional<ReplyEvent>& first) {
  const bool is_cancelled = request_.is_cancelled();
  stream_.reset();
  if (!is_cancelled) {
    end(problem_);
    failure_ = problem_->kind;
    if (!was_stopped()) record().outcome = problem_->is_own_limit() ? Outcome::kRefused : Outcome::kReplicaError;
  }
  Answer answer = error_answer(request_.head().target, is_cancelled ? client_left() : describe(*problem_));
  first = ReplyEvent{.bytes = std::move(answer.body), .is_last = true};
  return {answer.status, std::move(answer.headers), ReplyHead::Body::kWhole, first->bytes.size()};
}

bool Attempt::can_hold(size_t bytes) { return claim_.resize(bytes > kUnclaimedReplyBytes ? bytes : 0); }

net::Task<ReplyEvent> Attempt::next_of_stream() {
  ReplyEvent event{.api = terms_.api, .is_stream = true};
  while (event.bytes.empty() && !event.is_last) {
    std::string bytes;
    problem_ = co_await connection_->read_some(bytes, idle_deadline());
    if (request_.is_cancelled()) co_return broken_off(client_left());
    const bool knew_id = !stream_->facts().response_id.empty();
    stream_->pass(bytes, event.bytes);
    if (!is_open_ && began_with_error()) co_return event;
    // The client may ask after the response while it is still being streamed.
    if (!knew_id && !stream_->facts().response_id.empty()) take_facts(stream_->facts());
    report_progress();
    if (stream_->held_bytes() > config().limits.reply_buffer) {
      problem_ = {Kind::kBroken, "one of its events passes limits.reply_buffer"};
    } else if (!can_hold(stream_->held_bytes())) {
      problem_ = {Kind::kNoMemory};
    }
    event.is_last = problem_ || connection_->is_done();
  }
  if (event.is_last && event.bytes.empty() && !is_open_) {
    if (!problem_) problem_ = {Kind::kBroken, "its stream was empty"};
    co_return broken_off(describe(*problem_));
  }
  if (event.is_last) {
    if (stream_->finish(!problem_, event.bytes)) {
      problem_.reset();
    } else {
      if (!problem_) problem_ = {Kind::kBroken, "its stream ended without a last event"};
      event.failure = describe(*problem_);
    }
    take_facts(stream_->facts());
    end(problem_);
  }
  if (terms_.hides_tickets) api::hide_tickets(event.bytes, /*is_stream=*/true);
  event.ends_answer = stream_->has_ended();
  if (event.ends_answer && !event.is_last) take_facts(stream_->facts());
  event.events_so_far = stream_->events();
  co_return event;
}

void Attempt::report_progress() {
  const size_t events = stream_->events();
  record().events = std::max(events, connection_->events_received()) + static_cast<size_t>(terms_.earlier.tokens);
  if (events == 0 || began_with_error()) return;
  const Instant now = request_.executor.now();
  if (!record().first_token) record().first_token = now - request_.arrived;
  if (events > api::format_of(terms_.api).announcements && !std::exchange(has_first_token_, true))
    lease_->first_token(now);
  if (events >= reported_events_ + kEventsPerReport)
    lease_->progress(events - std::exchange(reported_events_, events), now);
}

// The first event is the whole body if that can be held. If not, the rest follows as it comes.
net::Task<ReplyEvent> Attempt::next_of_body() {
  ReplyEvent event{.api = terms_.api};
  const size_t most = ends_ ? 1 : config().limits.reply_buffer;
  while (!problem_ && !connection_->is_done() && event.bytes.size() < most && can_hold(event.bytes.size()))
    problem_ = co_await connection_->read_some(event.bytes, idle_deadline());
  if (problem_ && request_.is_cancelled()) co_return broken_off(client_left());
  event.is_last = connection_->is_done();
  if (!problem_ && !event.is_last && terms_.needs_whole_reply && status_ < 300)
    problem_ = {event.bytes.size() < most ? Kind::kNoMemory : Kind::kTooLarge};
  if (problem_) {
    if (is_open_) end(problem_);
    co_return broken_off(describe(*problem_));
  }
  if (!event.is_last && !ends_) ends_ = std::make_unique<api::ReplyEnds>();
  if (ends_) ends_->add(event.bytes);
  if (!event.is_last) co_return event;
  if (status_ < 300) take_facts(ends_ ? ends_->read(terms_.api) : api::read_reply(terms_.api, event.bytes));
  if (terms_.hides_tickets && !ends_) api::hide_tickets(event.bytes, /*is_stream=*/false);
  if (terms_.is_prefill && status_ < 300) lease_->first_token(request_.executor.now());
  end(std::nullopt);
  co_return event;
}

void Attempt::take_facts(const api::ReplyFacts& facts) {
  // Fetching a stored response spends no tokens.
  if (request_.match.id.empty()) record().usage = with_earlier_output(facts.usage, terms_.earlier);
  if (terms_.ticket && shows_own_prefill(facts.usage, *terms_.ticket)) record().prefill = "ticket_ignored";
  if (!facts.response_id.empty() && !terms_.is_background && !terms_.is_prefill)
    request_.remember_response(facts.response_id, record().replica);
}

void Attempt::end(const Problem& problem) {
  has_ended_ = true;
  const bool reported_error = stream_ && stream_->error();
  const int status = reported_error ? stream_->error()->status : status_;
  const Usage& usage = record().usage;
  // A ticket's blocks may have been lost by either replica.
  const bool is_blameless = (problem && was_stopped()) || (has_ticket() && !problem && is_replicas_failure(status));
  lease_->end(is_blameless ? std::nullopt : verdict_of(problem, status), request_.executor.now(),
              {usage.input, usage.output, usage.cached});
  record().outcome = problem ? Outcome::kStreamBroken : Outcome::kAnswered;
  if (reported_error || is_replicas_failure(status) || is_busy(status)) record().outcome = Outcome::kReplicaError;
  // Closing it is what makes the replica stop.
  if (problem) connection_->cancel();
  if (problem && was_stopped()) record().outcome = Outcome::kStopped;
}

}  // namespace reckon::request
