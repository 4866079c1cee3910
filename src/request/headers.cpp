#include "request/headers.h"

#include "api/prefix.h"
#include "base/hash.h"
#include "base/text.h"
#include "telemetry/tracing.h"

namespace reckon::request {
namespace {

constexpr std::string_view kPriorityHeader = "x-vllm-priority";

bool is_ours(std::string_view name) {
  return name == "x-request-id" || name == "request-id" || name.starts_with("x-reckon-");
}

// The body is sent decoded and the reply has to be read. The next four make some servers serve another route.
bool stays_behind(std::string_view name) {
  return is_ours(name) || name == "content-encoding" || name == "accept-encoding" || name == "x-original-url" ||
         name == "x-rewrite-url" || name == "x-forwarded-prefix" || name == "x-http-method-override" ||
         name == "x-envoy-original-dst-host" || name.find("destination-endpoint") != std::string_view::npos;
}

bool stays_behind_or_is_key(std::string_view name) {
  return stays_behind(name) || name == "authorization" || name == "x-api-key";
}

bool stays_behind_for_tenants(std::string_view name) {
  return stays_behind_or_is_key(name) || name == "api-key" || name == "cookie" || name.ends_with("priority") ||
         name.ends_with("-rank") || name.starts_with("x-prefiller-") || name == "x-selected-model";
}

}  // namespace

std::string request_id(const net::Head& request, uint64_t random) {
  constexpr size_t kLongestId = 128;
  const std::string_view given = request.get("x-request-id");
  const bool plain = std::ranges::all_of(
      given, [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_' || c == '.' || c == ':'; });
  return plain && !given.empty() && given.size() <= kLongestId ? std::string(given) : hex(random);
}

bool is_encoded(const net::Head& head) {
  const std::string_view encoding = head.get("content-encoding");
  return !encoding.empty() && !same_ignoring_case(encoding, "identity");
}

std::string_view session_of(const net::Head& request, json::Value body) {
  for (const std::string_view name :
       {"x-session-id", "session-id", "session_id", "x-conversation-id", "x-claude-code-session-id",
        "x-session-affinity", "x-smg-routing-key", "x-user-id"}) {
    if (const std::string_view value = request.get(name); !value.empty()) return value;
  }
  return api::session_field(body);
}

net::HeaderBlock headers_for_replica(const net::Head& request, const Decision& decision, size_t call,
                                     const std::string& api_key, bool has_tenants, const Steering& steering) {
  net::HeaderBlock headers;
  auto drop = api_key.empty() ? stays_behind : stays_behind_or_is_key;
  if (has_tenants) drop = stays_behind_for_tenants;
  const std::string traceparent = telemetry::traceparent_of(decision.trace);
  headers.forward(request, [&](std::string_view name) {
    return drop(name) || (name == "traceparent" && !traceparent.empty()) ||
           (name == kRankHeader && steering.is_reckons_alone) ||
           (name == kPriorityHeader && (steering.is_reckons_alone || steering.vllm_priority));
  });
  if (steering.rank) headers.add(kRankHeader, concat(*steering.rank));
  // Unlike the body's `priority`, the header is no error on a server that does not schedule by priority.
  if (steering.vllm_priority) headers.add(kPriorityHeader, concat(*steering.vllm_priority));
  // vLLM names its own request after this id, so one call must not have that of another.
  headers.add("accept-encoding", "identity")
      .add("x-request-id", call == 0 ? decision.request_id : concat(decision.request_id, "-", call + 1));
  if (!traceparent.empty()) headers.add("traceparent", traceparent);
  if (!api_key.empty()) headers.add("authorization", "Bearer " + api_key);
  return headers;
}

void add_anthropic_headers(const net::Head& request, const std::string& api_key, net::HeaderBlock& headers) {
  if (request.get("anthropic-version").empty()) headers.add("anthropic-version", "2023-06-01");
  if (!api_key.empty()) headers.add("x-api-key", api_key);
}

void add_vsr_headers(const Decision& decision, bool has_own_prompt, net::HeaderBlock& headers) {
  headers.add("x-vsr-selected-model", decision.model).add("x-vsr-selected-reasoning", decision.thinks ? "on" : "off");
  headers.add("x-vsr-injected-system-prompt", has_own_prompt ? "true" : "false");
  if (!decision.category.empty())
    headers.add("x-vsr-selected-category", decision.category)
        .add("x-vsr-selected-confidence", concat(decision.confidence));
  if (!decision.rule.empty()) headers.add("x-vsr-selected-decision", decision.rule);
}

net::HeaderBlock headers_for_client(const net::Head& reply) {
  net::HeaderBlock headers;
  headers.forward(reply, is_ours);
  return headers;
}

}  // namespace reckon::request
