#include "request/client_writer.h"

#include "api/errors.h"
#include "base/text.h"
#include "request/headers.h"

namespace reckon::request {
namespace {

net::Task<bool> write_nothing(bool can_go_on) { co_return can_go_on; }

}  // namespace

void ClientWriter::begin(ReplyHead head) {
  if (request_.is_cancelled()) return;
  is_stream_ = head.body == ReplyHead::Body::kStream;
  request_.decision.status = head.status;
  add_own_headers(head.headers);
  client_.begin(head.status, head.headers, head.length);
}

net::Task<bool> ClientWriter::write(ReplyEvent& event) {
  if (request_.is_cancelled() || (event.failure && !is_stream_)) return write_nothing(false);
  if (event.failure) event.bytes += api::error_event(request_.route().api, *event.failure, event.events_so_far);
  if (event.bytes.empty() && !event.is_last) return write_nothing(true);
  return client_.send(event.bytes, event.is_last);
}

void ClientWriter::add_own_headers(net::HeaderBlock& headers) const {
  const Decision& decision = request_.decision;
  headers.add("x-request-id", decision.request_id);
  // Anthropic's SDK reads this name.
  if (api::error_style(request_.head().target) == api::Api::kMessages) headers.add("request-id", decision.request_id);
  if (decision.guards.effect > GuardEffect::kFlagged) headers.add("x-reckon-guard", name_of(decision.guards.effect));
  if (decision.guards.unchecked_bytes > 0) headers.add("x-reckon-unchecked", concat(decision.guards.unchecked_bytes));
  if (!decision.cache.result.empty()) headers.add("x-reckon-cache", decision.shadow ? "miss" : decision.cache.result);
  if (!decision.cache.entry.empty()) headers.add("x-reckon-cache-entry", decision.cache.entry);
  if ((decision.call().attempts == 0 && !decision.cache.served) || request_.is_preflight()) return;
  if (decision.tools.offered > 0)
    headers.add("x-reckon-tools", concat(decision.tools.kept, '/', decision.tools.offered));
  headers.add("x-reckon-model", decision.model);
  if (request_.config().mimics_vsr)
    add_vsr_headers(decision, request_.rule != nullptr && request_.rule->sets_prompt(), headers);
  if (decision.shadow) headers.add("x-reckon-shadow", "true");
  if (!decision.rule.empty()) headers.add("x-reckon-rule", decision.rule);
  if (!decision.reasoning.empty()) headers.add("x-reckon-reasoning", decision.reasoning);
  if (!decision.category.empty()) headers.add("x-reckon-category", decision.category);
  if (decision.why != Why::kNoTemplate) headers.add("x-reckon-why", name_of(decision.why));
  // The SDK's retries would multiply with ours.
  if (decision.call().attempts > 1 && decision.status >= 500) headers.add("x-should-retry", "false");
}

}  // namespace reckon::request
