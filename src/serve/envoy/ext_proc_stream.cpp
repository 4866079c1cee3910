#include "serve/envoy/ext_proc_stream.h"

#include <mutex>

#include "base/log.h"
#include "base/text.h"
#include "serve/envoy/messages.h"

namespace reckon::serve::envoy {
namespace {

using net::CallProblem;
using net::Task;

constexpr size_t kLargestChunk = 62'000;
constexpr Duration kLongestUnseenReply = 24h;  // Where its pieces do not show, only Envoy can tell that it is idle.

Error too_large(std::string_view limit) {
  return {Fault::kTooLarge, "the request is too large", concat("its body passes ", limit),
          "send less, or raise that limit"};
}

void warn_of_skipped_heads() {
  static std::once_flag once;
  std::call_once(once,
                 [] { log::warn("Envoy shows replies without their headers; set its response_header_mode to SEND"); });
}

}  // namespace

ExtProcStream::ExtProcStream(net::GrpcCall& call, const wire::FromEnvoy& first, const config::Config& config)
    : call_(call),
      config_(config),
      request_mode_(config.envoy.is_duplex ? wire::FULL_DUPLEX : wire::BUFFERED),
      response_mode_(config.envoy.is_duplex ? wire::FULL_DUPLEX : wire::STREAMED),
      request_(read_head(first.request_head())),
      request_has_body_(!first.request_head().is_last()) {
  if (!first.has_modes()) return;
  request_mode_ = first.modes().request();
  response_mode_ = first.modes().response();
}

Task<bool> ExtProcStream::receive(wire::FromEnvoy& message, Instant deadline) {
  const std::optional<std::string> bytes = co_await call_.receive(deadline);
  if (bytes && bytes->empty() && call_.has_dropped()) co_return false;
  if (bytes && message.ParseFromString(*bytes)) co_return true;
  if (bytes) call_.finish(net::GrpcStatus::kInvalidArgument);
  co_return false;
}

Task<Result<std::string>> ExtProcStream::read_body(ByteClaim& claim) {
  std::string body;
  if (!wire::BodyMode_IsValid(response_mode_)) {
    co_return Error{Fault::kBadConfig, "Envoy shows Reckon only a part of each reply", "",
                    "set its response_body_mode to FULL_DUPLEX_STREAMED or STREAMED"};
  }
  if (!request_has_body_) co_return body;
  if (request_mode_ != wire::BUFFERED && request_mode_ != wire::FULL_DUPLEX) {
    co_return Error{Fault::kBadConfig, "Envoy does not show Reckon whole requests", "",
                    "set its request_body_mode to FULL_DUPLEX_STREAMED or BUFFERED"};
  }
  if (request_.content_length > config_.limits.body) co_return too_large("limits.body");
  wire::ToEnvoy go_on;
  if (request_mode_ == wire::BUFFERED) {
    go_on.mutable_request_head()->mutable_changes();
    tell(go_on);
    owed_ = Owed::kNothing;
  }
  const Instant deadline = Clock::now() + config_.timeouts.client_body;
  for (wire::FromEnvoy message;;) {
    const bool came = co_await receive(message, deadline);
    if (call_.has_dropped() && request_mode_ == wire::BUFFERED) owed_ = Owed::kRequestBody;
    if (call_.has_dropped()) co_return too_large("limits.body or limits.buffered_total");
    if (!came) co_return Error{Fault::kTooSlow, "the request's body did not arrive", "", "send it again"};
    if (message.has_response_head()) {  // Envoy has refused the request itself.
      owed_ = Owed::kResponseHead;
      if (read_head(message.response_head()).status == 413) co_return too_large("Envoy's buffer limit");
      co_return Error{Fault::kBadInput, "Envoy refused the request's body", "", "see Envoy's access log"};
    }
    if (request_mode_ == wire::BUFFERED) owed_ = Owed::kRequestBody;
    owes_trailers_ = message.has_request_trailers();
    body += message.request_body().body();
    if (body.size() > config_.limits.body) co_return too_large("limits.body");
    if (!claim.resize(body.size())) co_return net::memory_is_full();
    if (request_mode_ == wire::BUFFERED || owes_trailers_ || message.request_body().is_last()) co_return body;
  }
}

void ExtProcStream::send_chunks(bool of_request, std::string_view bytes, bool last) {
  wire::ToEnvoy message;
  wire::Verdict& verdict = of_request ? *message.mutable_request_body() : *message.mutable_response_body();
  wire::Chunk& chunk = *verdict.mutable_changes()->mutable_body()->mutable_streamed();
  do {
    chunk.set_body(bytes.data(), std::min(bytes.size(), kLargestChunk));
    bytes.remove_prefix(chunk.body().size());
    chunk.set_is_last(last && bytes.empty() && !owes_trailers_);
    tell(message);
  } while (!bytes.empty());
  if (!last || !std::exchange(owes_trailers_, false)) return;
  of_request ? message.mutable_request_trailers() : message.mutable_response_trailers();
  tell(message);
}

void ExtProcStream::send_request(const request::Outbound& outbound, bool mimics_vsr) {
  wire::ToEnvoy message;
  const bool is_buffered = std::exchange(owed_, Owed::kNothing) == Owed::kRequestBody;
  wire::Changes& changes =
      *(is_buffered ? message.mutable_request_body() : message.mutable_request_head())->mutable_changes();
  wire::HeaderChanges& headers = *changes.mutable_headers();
  write_changes(request_, outbound.headers, headers);
  std::string endpoints = outbound.replica.endpoint;
  for (const fleet::Replica* other : outbound.fallbacks) append(endpoints, ",", other->endpoint);
  write_destination(endpoints, headers, message);
  headers.add_remove("x-selected-model");
  if (mimics_vsr) {
    overwrite("x-selected-model", outbound.model, headers);
    overwrite("x-vsr-destination-endpoint", outbound.replica.endpoint, headers);
  }
  if (!outbound.replica.url.prefix.empty()) overwrite(":path", outbound.replica.url.prefix + request_.target, headers);
  changes.set_clear_route_cache(true);
  std::string body = join(outbound.body, "");
  if (is_buffered) {
    overwrite("content-length", concat(body.size()), headers);
    changes.mutable_body()->set_whole(std::move(body));
    return tell(message);
  }
  tell(message);
  if (request_has_body_) send_chunks(/*of_request=*/true, body, /*last=*/true);
}

Task<std::optional<CallProblem>> ExtProcStream::carry(const request::Outbound& outbound, request::ProxyReport& report) {
  report.may_retry = config_.envoy.retries;
  send_request(outbound, config_.mimics_vsr);
  const Instant deadline = Clock::now() + config_.timeouts.reply;
  wire::FromEnvoy message;
  while (!message.has_response_head()) {  // Some Envoys send a request's last chunk twice.
    const bool came = co_await receive(message, deadline);
    if (message.has_response_body()) {
      warn_of_skipped_heads();
      report.is_proxys_own = true;
    }
    if (!came || message.has_response_body()) {
      report.may_retry = false;
      co_return CallProblem{CallProblem::Kind::kTimeout};
    }
    wire::ToEnvoy go_on;
    go_on.mutable_request_trailers();
    if (message.has_request_trailers()) tell(go_on);
  }
  owed_ = Owed::kResponseHead;
  response_ = read_head(message.response_head());
  response_has_body_ = !message.response_head().is_last();
  has_whole_response_ = !response_has_body_;
  hides_body_ = !is_duplex() && response_.status >= 400;
  report.wants_head_first = !is_duplex() && !hides_body_;
  report.shows_body = shows_reply_body();
  const std::string served = served_endpoint(message);
  for (const fleet::Replica* other : outbound.fallbacks) {
    if (other->endpoint == served) report.served_by = other;
  }
  if (response_.status < 400 || !is_from_envoy(message, response_)) co_return std::nullopt;
  // Another filter's refusal, or Envoy's own shedding of load, is not ours to get around.
  if (!is_for_want_of_reply(message, response_)) {
    report.may_retry = false;
    report.is_proxys_own = true;
    co_return std::nullopt;
  }
  std::string reason;
  std::optional<CallProblem> problem;
  while (!is_done() && !problem && reason.size() < kLargestChunk) problem = co_await read_some(reason, deadline);
  co_return CallProblem{CallProblem::Kind::kUnreachable, "Envoy got no reply from it"};
}

void ExtProcStream::answer_chunk(std::string_view bytes) {
  wire::ToEnvoy message;
  message.mutable_response_body()->mutable_changes()->mutable_body()->set_whole(bytes.data(), bytes.size());
  tell(message);
  owed_ = Owed::kNothing;
}

Task<std::optional<CallProblem>> ExtProcStream::read_some(std::string& body, Instant deadline) {
  if (is_done()) co_return std::nullopt;
  if (owed_ == Owed::kResponseChunk) answer_chunk("");
  if (!shows_reply_body() || response_mode_ == wire::BUFFERED) deadline = Clock::now() + kLongestUnseenReply;
  if (!shows_reply_body()) stop_watching();  // The call's end is then the only sign of the reply's.
  for (wire::FromEnvoy message; !message.has_response_body() && !message.has_response_trailers();) {
    const bool came = co_await receive(message, deadline);
    has_whole_response_ = came ? message.has_response_trailers() || message.response_body().is_last()
                               : !shows_reply_body() && call_.has_ended();
    if (!came && call_.has_dropped()) co_return CallProblem{CallProblem::Kind::kNoMemory};
    if (!came) co_return has_whole_response_ ? std::nullopt : std::optional(CallProblem{CallProblem::Kind::kTimeout});
    body += message.response_body().body();
    owes_trailers_ = message.has_response_trailers();
    if (!is_duplex() && message.has_response_body()) owed_ = Owed::kResponseChunk;
  }
  has_whole_response_ = has_whole_response_ || response_mode_ == wire::BUFFERED;
  co_return std::nullopt;
}

void ExtProcStream::begin(int status, const net::HeaderBlock& headers, std::optional<size_t> length) {
  passes_rest_ = hides_body_ && status == response_.status && length == 0;
  const bool can_follow = is_duplex() ? response_has_body_ || length == 0 : !hides_body_ || passes_rest_;
  if (owed_ != Owed::kResponseHead || response_.status == 0 || !can_follow) {
    wire::OwnReply& reply = *own_reply_.emplace().mutable_own_reply();
    reply.mutable_status()->set_code(status);
    return write_changes({}, headers, *reply.mutable_headers());
  }
  wire::ToEnvoy message;
  wire::HeaderChanges& changes = *message.mutable_response_head()->mutable_changes()->mutable_headers();
  write_changes(response_, headers, changes);
  if (status != response_.status) overwrite(":status", concat(status), changes);
  if (response_has_body_ && shows_reply_body() && !passes_rest_) changes.add_remove("content-length");
  tell(message);
  owed_ = Owed::kNothing;
}

Task<bool> ExtProcStream::send(std::string_view bytes, bool last) {
  if (own_reply_) {
    std::string& body = *own_reply_->mutable_own_reply()->mutable_body();
    body += bytes;
    if (owed_ == Owed::kNothing || body.size() > config_.limits.reply_buffer) co_return false;
    if (last) tell(*own_reply_);
  } else if (is_duplex()) {
    if (response_has_body_) send_chunks(/*of_request=*/false, bytes, last);
  } else if (owed_ == Owed::kResponseChunk) {
    answer_chunk(bytes);
  } else if (!bytes.empty()) {
    co_return false;  // Envoy has asked nothing that these bytes could answer.
  }
  is_answered_ = last;
  co_return co_await call_.flush(Clock::now() + config_.timeouts.client_write);
}

Task<> ExtProcStream::finish() {
  // Ending with OK would tell Envoy to go on without us.
  if (!is_answered_) co_return call_.finish(net::GrpcStatus::kInternal);
  for (wire::FromEnvoy message;;) {
    wire::ToEnvoy unchanged;
    if (std::exchange(owes_trailers_, false) && !own_reply_) unchanged.mutable_response_trailers();
    if (passes_rest_ && message.has_response_body()) unchanged.mutable_response_body()->mutable_changes();
    if (unchanged.phase_case() != wire::ToEnvoy::PHASE_NOT_SET) tell(unchanged);
    const bool came = co_await receive(message, Clock::now() + config_.timeouts.client_write);
    if (!came) co_return;
    owes_trailers_ = message.has_response_trailers() && !is_duplex();
  }
}

Task<> let_reply_pass(net::GrpcCall& call, wire::FromEnvoy message, const config::Config& config) {
  const bool is_duplex = message.has_modes() ? message.modes().response() == wire::FULL_DUPLEX : config.envoy.is_duplex;
  for (;;) {
    wire::ToEnvoy unchanged;
    if (message.has_response_head()) unchanged.mutable_response_head()->mutable_changes();
    if (message.has_response_trailers()) unchanged.mutable_response_trailers();
    if (message.has_response_body()) {
      wire::Changes& changes = *unchanged.mutable_response_body()->mutable_changes();
      if (is_duplex) *changes.mutable_body()->mutable_streamed() = message.response_body();
    }
    call.send(unchanged.SerializeAsString());
    const std::optional<std::string> bytes = co_await call.receive(Clock::now() + config.timeouts.stream_idle);
    if (!bytes || !message.ParseFromString(*bytes)) co_return;
  }
}

}  // namespace reckon::serve::envoy
