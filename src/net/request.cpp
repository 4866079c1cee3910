#include "net/request.h"

#include "base/text.h"

namespace reckon::net {
namespace {

Error too_slow(std::string_view part, std::string_view key, Duration limit) {
  return {Fault::kTooSlow, concat("the request's ", part, " came too slowly"),
          concat("the limit is ", seconds(limit), " s"), concat("send faster, or raise timeouts.", key)};
}

Error too_large(size_t limit) {
  return {Fault::kTooLarge, "the request's body is too large", concat("the limit is ", limit, " bytes"),
          "send less, or raise limits.body"};
}

}  // namespace

Error memory_is_full() {
  return {Fault::kNoCapacity, "the router is full", "the bodies that it holds have reached their total limit",
          "try again shortly, or raise limits.buffered_total"};
}

Task<std::optional<Error>> HttpRequest::read_head() {
  const Instant deadline = Clock::now() + settings_.timeouts.client_headers;
  for (;;) {
    socket_.consume(parser_.feed_head(socket_.input()));
    if (parser_.has_head() || parser_.problem()) co_return parser_.problem();
    const Io io = co_await socket_.fill(deadline);
    if (io == Io::kTimeout) co_return too_slow("headers", "client_headers", settings_.timeouts.client_headers);
    if (io != Io::kOk) parser_.feed_end();
  }
}

Task<Result<std::string>> HttpRequest::read_body(ByteClaim& claim) {
  const size_t limit = settings_.limits.body;
  if (parser_.expected_bytes() > limit) co_return too_large(limit);
  if (!parser_.is_done() && !head().is_http_1_0 && same_ignoring_case(head().get("expect"), "100-continue")) {
    const std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
    co_await socket_.write({&go_on, 1}, settings_.timeouts.client_write);
  }
  const Instant deadline = Clock::now() + settings_.timeouts.client_body;
  std::string body;
  body.reserve(parser_.expected_bytes());  // Costs address space only, until the bytes come.
  for (;;) {
    socket_.consume(parser_.feed_body(socket_.input(), body));
    if (parser_.problem()) co_return *parser_.problem();
    if (body.size() > limit) co_return too_large(limit);
    if (!claim.resize(body.size())) co_return memory_is_full();
    if (parser_.is_done()) co_return std::move(body);
    const Io io = co_await socket_.fill(deadline, parser_.expected_bytes());
    if (io == Io::kTimeout || Clock::now() > deadline) {
      co_return too_slow("body", "client_body", settings_.timeouts.client_body);
    }
    if (io != Io::kOk) parser_.feed_end();
  }
}

void HttpRequest::begin(int status, const HeaderBlock& headers, std::optional<size_t> length) {
  const bool has_framing = status != 204 && status != 304;
  bodiless_ = !has_framing || head().method == "HEAD";
  chunked_ = !length && !head().is_http_1_0 && has_framing;
  keep_alive_ = head().keep_alive && parser_.is_done() && !draining_ && (length || chunked_);
  framing_.reserve(headers.text().size() + 96);
  append(framing_, "HTTP/1.1 ", status, " ", reason_phrase(status), "\r\n", headers.text());
  if (length && has_framing) append(framing_, "content-length: ", *length, "\r\n");
  if (chunked_) framing_ += "transfer-encoding: chunked\r\n";
  if (!keep_alive_) framing_ += "connection: close\r\n";
  if (keep_alive_ && head().is_http_1_0) framing_ += "connection: keep-alive\r\n";
  framing_ += "\r\n";
}

Task<bool> HttpRequest::send(std::string_view bytes, bool last) {
  if (bodiless_) bytes = {};
  std::string_view after;
  if (chunked_ && !bodiless_) {
    after = last ? "\r\n0\r\n\r\n" : "\r\n";
    if (bytes.empty()) {
      after.remove_prefix(2);
    } else {
      char size[16];
      framing_.append(size, std::to_chars(size, size + sizeof size, bytes.size(), 16).ptr) += "\r\n";
    }
  }
  const std::string_view pieces[] = {framing_, bytes, after};
  const Io io = co_await socket_.write(pieces, settings_.timeouts.client_write);
  framing_.clear();
  answered_ = last && io == Io::kOk;
  co_return io == Io::kOk;
}

Task<bool> Downstream::reply(int status, const HeaderBlock& headers, std::string_view body) {
  begin(status, headers, body.size());
  return send(body, /*last=*/true);
}

}  // namespace reckon::net
