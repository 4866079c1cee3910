#include "serve/traffic.h"

#include "base/text.h"
#include "net/decompress.h"
#include "router/exchange.h"

namespace reckon::serve {
namespace {

using net::CallProblem;
using net::Task;

bool is_encoded(const net::Head& head) {
  const std::string_view encoding = head.get("content-encoding");
  return !encoding.empty() && !same_ignoring_case(encoding, "identity");
}

bool is_event_stream(const net::Head& reply) {
  return reply.status == 200 && lower(reply.get("content-type")).starts_with("text/event-stream") && !is_encoded(reply);
}

// One request's passage between its client and the replicas.
class Relay {
 public:
  Relay(router::Router& router, net::ConnectionPool& pool, net::Request& request, uint64_t random)
      : pool_(pool),
        request_(request),
        woken_(request.loop()),
        body_claim_(router.buffered),
        reply_claim_(router.buffered),
        exchange_(router, {request.head(), Clock::now(), std::chrono::system_clock::now(), random, woken_.waker(),
                           [&request] { return request.peer(); }}) {}
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  ~Relay() {
    request_.stop_watching();
    exchange_.close(Clock::now());
  }

  void refuse(const Error& error) { exchange_.refuse(error); }

  Task<> receive() {
    // A stranger's body is read only if it is so small that keeping the connection is worth it.
    if (exchange_.is_refused() &&
        request_.head().content_length.value_or(request_.head().chunked ? SIZE_MAX : 0) > router::kLargestInlineBody)
      co_return;
    Result<std::string> body = co_await request_.read_body(body_claim_);
    if (!body) co_return refuse(body.error());
    if (exchange_.is_refused()) co_return;
    request_.watch([this] { on_client_left(); });
    const bool encoded = is_encoded(request_.head());
    const std::function<void()> read = [&] {
      if (encoded)
        body = net::decompress(request_.head().get("content-encoding"), *body, limits().decompressed_body, body_claim_);
      if (!body) return refuse(body.error());
      exchange_.read(std::move(*body));
      if (!body_claim_.resize(exchange_.held_request_bytes())) refuse(net::memory_is_full());
    };
    if (body->size() <= router::kLargestInlineBody && !encoded) co_return read();
    co_await request_.loop().offload(read);
  }

  Task<> run() {
    while (!client_left_ && !replied_) {
      const router::Step step = exchange_.advance(Clock::now());
      if (const auto* wait = std::get_if<router::Wait>(&step)) {
        co_await woken_.wait_until(wait->until);
      } else if (const auto* work = std::get_if<router::Work>(&step)) {
        co_await request_.loop().offload(work->run);
      } else if (const auto* send = std::get_if<router::Send>(&step)) {
        co_await attempt(*send);
      } else {
        const auto& answer = std::get<router::Answer>(step);
        body_claim_.release();
        replied_ = true;
        co_await request_.reply(answer.status, answer.headers, answer.body);
      }
    }
  }

 private:
  [[nodiscard]] const Limits& limits() const { return exchange_.snapshot().config.limits; }
  [[nodiscard]] const Timeouts& timeouts() const { return exchange_.snapshot().config.timeouts; }

  void on_client_left() {
    client_left_ = true;
    if (call_) call_->cancel();
    woken_.waker()();
  }

  Task<> attempt(const router::Send& send) {
    call_ = std::make_unique<net::Call>(pool_, send.replica->url, exchange_.snapshot().replica_tls, timeouts());
    const net::Outgoing outgoing{request_.head().method, request_.head().target, send.headers, send.body};
    std::optional<CallProblem> problem = co_await call_->start(outgoing, Clock::now() + timeouts().reply);
    if (!problem) {
      Task<std::optional<CallProblem>> relay = is_event_stream(call_->head()) ? relay_events() : relay_body();
      problem = co_await relay;
    }
    if (problem && !client_left_) exchange_.attempt_failed(*problem, Clock::now());
    call_.reset();
  }

  void begin_reply(std::optional<size_t> length) {
    request_.begin(call_->head().status, exchange_.begin_reply(call_->head()), length);
    body_claim_.release();
    replied_ = true;
  }

  // Both relays return a problem only while the client has seen nothing, so that another replica can be tried.
  // Neither reads on until the client has taken the last piece, so a slow client slows its own replica connection.

  Task<std::optional<CallProblem>> relay_events() {
    exchange_.open_stream();
    for (;;) {
      std::string bytes;
      std::string out;
      std::optional<CallProblem> problem = co_await call_->read_some(bytes, Clock::now() + timeouts().stream_idle);
      if (client_left_) co_return std::nullopt;
      exchange_.pass_stream(bytes, out, Clock::now());
      const size_t held = exchange_.held_stream_bytes();
      if (held > limits().reply_buffer || !reply_claim_.resize(held)) {
        problem = {CallProblem::Kind::kBroken, "one of its events passes limits.reply_buffer or limits.buffered_total"};
      }
      const bool last = problem || call_->is_done();
      if (out.empty() && !last) continue;
      if (out.empty() && !replied_)
        co_return problem.value_or(CallProblem{CallProblem::Kind::kBroken, "its stream was empty"});
      if (!replied_) begin_reply(std::nullopt);
      if (last) exchange_.end_reply(problem, out, Clock::now());
      const bool sent = co_await request_.send(out, last);
      if (last || !sent) co_return std::nullopt;
    }
  }

  Task<std::optional<CallProblem>> relay_body() {
    std::string body;
    while (!call_->is_done() && body.size() < limits().reply_buffer && reply_claim_.resize(body.size())) {
      if (auto problem = co_await call_->read_some(body, Clock::now() + timeouts().stream_idle)) co_return problem;
    }
    if (call_->is_done()) {
      exchange_.take_whole_reply(call_->head(), std::move(body), Clock::now());
      co_return std::nullopt;
    }
    // Too large to hold. If it breaks now, the client sees a message that lacks its end.
    begin_reply(call_->head().content_length);
    std::optional<CallProblem> problem;
    while (!problem && !call_->is_done()) {
      const bool sent = co_await request_.send(body, /*last=*/false);
      if (!sent) co_return std::nullopt;
      std::string().swap(body);
      reply_claim_.release();
      problem = co_await call_->read_some(body, Clock::now() + timeouts().stream_idle);
    }
    if (!client_left_) exchange_.end_reply(problem, body, Clock::now());
    if (!problem) co_await request_.send(body, /*last=*/true);
    co_return std::nullopt;
  }

  net::ConnectionPool& pool_;
  net::Request& request_;
  net::Event woken_;
  ByteClaim body_claim_;
  ByteClaim reply_claim_;
  router::Exchange exchange_;
  std::unique_ptr<net::Call> call_;
  bool client_left_ = false;
  bool replied_ = false;
};

}  // namespace

Task<> Traffic::handle(net::Request& request) {
  Relay relay(router_, pool_, request, random_.next());
  co_await relay.receive();
  co_await relay.run();
}

Task<> Traffic::refuse(net::Request& request, const Error& error) {
  Relay relay(router_, pool_, request, random_.next());
  relay.refuse(error);
  co_await relay.run();
}

}  // namespace reckon::serve
