#include "serve/relay.h"

#include "base/text.h"
#include "net/decompress.h"

namespace reckon::serve {
namespace {

using net::CallProblem;
using net::Task;

// This much of a reply is held without a claim, so that a full buffer does not break ordinary replies.
constexpr size_t kUnclaimedReplyBytes = 16 * kKiB;
constexpr Duration kWaitAfterError = 1s;

bool is_encoded(const net::Head& head) {
  const std::string_view encoding = head.get("content-encoding");
  return !encoding.empty() && !same_ignoring_case(encoding, "identity");
}

bool is_event_stream(const net::Head& reply) {
  return reply.status == 200 && lower(reply.get("content-type")).starts_with("text/event-stream") && !is_encoded(reply);
}

request::Arrival woken_by(request::Arrival arrival, net::Event& event) {
  arrival.wake = event.waker();
  return arrival;
}

}  // namespace

Relay::Relay(request::Router& router, net::ConnectionPool& pool, net::Downstream& client, request::Arrival arrival,
             Carrier* carrier)
    : metrics_(router.metrics),
      pool_(pool),
      client_(client),
      carrier_(carrier),
      sees_carried_body_(arrival.sees_reply_body),
      woken_(client.loop()),
      exchange_(router, woken_by(std::move(arrival), woken_)),
      body_claim_(exchange_.buffer()),
      reply_claim_(exchange_.buffer()) {}

Relay::~Relay() {
  client_.stop_watching();
  exchange_.close(Clock::now());
}

Task<> Relay::receive() {
  // A stranger's body is read only if it is so small that keeping the connection is worth it.
  if (exchange_.is_refused() &&
      client_.head().content_length.value_or(client_.head().chunked ? SIZE_MAX : 0) > request::kLargestInlineBody)
    co_return;
  Result<std::string> body = co_await client_.read_body(body_claim_);
  if (exchange_.is_refused()) co_return;
  if (!body) co_return refuse(body.error());
  client_.watch([this] { on_client_left(); });
  const bool encoded = is_encoded(client_.head());
  const std::function<void()> read = [&] {
    if (encoded)
      body = net::decompress(client_.head().get("content-encoding"), *body, limits().decompressed_body, body_claim_);
    if (!body) return refuse(body.error());
    exchange_.read(std::move(*body));
    if (!body_claim_.resize(exchange_.held_request_bytes())) refuse(net::memory_is_full());
  };
  if (body->size() <= exchange_.largest_inline_body() && !encoded) co_return read();
  co_await client_.loop().offload(read);
}

Task<> Relay::run() {
  while (!client_left_ && !replied_) {
    const request::Step step = exchange_.advance(Clock::now());
    if (const auto* wait = std::get_if<request::Wait>(&step)) {
      co_await woken_.wait_until(wait->until);
    } else if (const auto* work = std::get_if<request::Work>(&step)) {
      co_await client_.loop().offload(work->run);
    } else if (const auto* send = std::get_if<request::Send>(&step)) {
      co_await attempt(*send);
    } else {
      const auto& answer = std::get<request::Answer>(step);
      body_claim_.release();
      replied_ = true;
      co_await client_.reply(answer.status, answer.headers, answer.body);
    }
  }
}

void Relay::on_client_left() {
  client_left_ = true;
  if (call_) call_->cancel();
  woken_.wake();
}

Task<> Relay::attempt(const request::Send& send) {
  Problem problem;
  Carrier* carrier = std::exchange(carrier_, nullptr);
  if (carrier != nullptr) problem = co_await carrier->carry(send, exchange_);
  if (carrier != nullptr && !problem) {
    const bool has_events = sees_carried_body_ && is_event_stream(carrier->reply_head());
    if (has_events) exchange_.open_stream();
    if (carrier->wants_head_first()) begin_reply(carrier->reply_head(), std::nullopt);
    Task<Problem> relay = has_events ? relay_events(*carrier) : relay_body(*carrier);
    problem = co_await relay;
  } else if (carrier == nullptr ||
             (problem->kind == CallProblem::Kind::kUnreachable && exchange_.may_retry() && !client_left_)) {
    // A proxy does not say whether the replica is down or its own connection was stale. Asking the replica tells.
    if (carrier != nullptr) metrics_.count_retry("envoy");
    problem = co_await send_directly(send);
  }
  if (problem && !client_left_) exchange_.attempt_failed(*problem, Clock::now());
}

Task<Relay::Problem> Relay::send_directly(const request::Send& send) {
  call_ = std::make_unique<net::HttpCall>(pool_, send.replica->url, exchange_.snapshot().replica_tls, timeouts());
  const net::Outgoing outgoing{client_.head().method, client_.head().target, send.headers, send.body};
  Problem problem = co_await call_->start(outgoing, Clock::now() + timeouts().reply);
  if (!problem) {
    const bool has_events = is_event_stream(call_->reply_head());
    if (has_events) exchange_.open_stream();
    Task<Problem> relay = has_events ? relay_events(*call_) : relay_body(*call_);
    problem = co_await relay;
  }
  call_.reset();
  co_return problem;
}

void Relay::begin_reply(const net::Head& head, std::optional<size_t> length) {
  if (std::exchange(replied_, true)) return;
  client_.begin(head.status, exchange_.begin_reply(head), length);
  body_claim_.release();
}

bool Relay::can_hold_reply(size_t bytes) { return reply_claim_.resize(bytes > kUnclaimedReplyBytes ? bytes : 0); }

// Both relays return a problem only while the client has seen nothing, so that another replica can be tried.
// Neither reads on until the client has taken the last piece, so a slow client slows its own replica connection.

Task<Relay::Problem> Relay::relay_events(net::Reply& reply) {
  for (;;) {
    std::string bytes;
    std::string out;
    Problem problem = co_await reply.read_some(bytes, Clock::now() + timeouts().stream_idle);
    if (client_left_) co_return std::nullopt;
    exchange_.pass_stream(bytes, out, Clock::now());
    const size_t held = exchange_.held_stream_bytes();
    if (!replied_ && exchange_.stream_began_with_error()) {
      // A proxy must have shown the end of this reply before it can be given another.
      const Instant deadline = Clock::now() + kWaitAfterError;
      while (!call_ && !problem && !reply.is_done() && bytes.size() < kUnclaimedReplyBytes)
        problem = co_await reply.read_some(bytes, deadline);
      exchange_.take_stream_error(reply.reply_head(), Clock::now());
      co_return std::nullopt;
    }
    if (held > limits().reply_buffer) {
      problem = {CallProblem::Kind::kBroken, "one of its events passes limits.reply_buffer"};
    } else if (!can_hold_reply(held)) {
      problem = {CallProblem::Kind::kNoMemory};
    }
    const bool last = problem || reply.is_done();
    if (out.empty() && !last) continue;
    if (out.empty() && !replied_)
      co_return problem.value_or(CallProblem{CallProblem::Kind::kBroken, "its stream was empty"});
    begin_reply(reply.reply_head(), std::nullopt);
    if (last) exchange_.end_reply(problem, out, Clock::now());
    const bool sent = co_await client_.send(out, last);
    if (last || !sent) co_return std::nullopt;
  }
}

Task<Relay::Problem> Relay::relay_body(net::Reply& reply) {
  std::string body;
  Problem problem;
  while (!problem && !reply.is_done() && body.size() < limits().reply_buffer && can_hold_reply(body.size()))
    problem = co_await reply.read_some(body, Clock::now() + timeouts().stream_idle);
  if (problem && !replied_) co_return problem;
  if (!problem && reply.is_done()) {
    exchange_.take_whole_reply(reply.reply_head(), std::move(body), Clock::now());
    if (!replied_) co_return std::nullopt;
    const request::Step step = exchange_.advance(Clock::now());
    co_await client_.send(std::get<request::Answer>(step).body, /*last=*/true);
    co_return std::nullopt;
  }
  if (!problem && exchange_.needs_whole_reply(reply.reply_head())) {
    if (body.size() < limits().reply_buffer) co_return CallProblem{CallProblem::Kind::kNoMemory};
    exchange_.reply_was_too_large(Clock::now());
    co_return std::nullopt;
  }
  co_await pass_large_body(reply, std::move(body), std::move(problem));
  co_return std::nullopt;
}

// If it breaks now, the client sees a message that lacks its end.
Task<> Relay::pass_large_body(net::Reply& reply, std::string body, Problem problem) {
  begin_reply(reply.reply_head(), reply.reply_head().content_length);
  while (!problem && !reply.is_done()) {
    exchange_.pass_body(body);
    const bool sent = co_await client_.send(body, /*last=*/false);
    if (!sent) co_return;
    std::string().swap(body);
    reply_claim_.release();
    problem = co_await reply.read_some(body, Clock::now() + timeouts().stream_idle);
  }
  exchange_.pass_body(body);
  if (!client_left_) exchange_.end_reply(problem, body, Clock::now());
  if (!problem) co_await client_.send(body, /*last=*/true);
}

}  // namespace reckon::serve
