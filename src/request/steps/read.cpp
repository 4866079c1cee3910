#include "request/steps/read.h"

#include "cache/replay.h"
#include "net/decompress.h"
#include "request/headers.h"

namespace reckon::request {
namespace {

constexpr size_t kLargestInlineBody = 256 * kKiB;
constexpr size_t kLargestInlineGuardedBody = 96 * kKiB;  // The guards read more slowly than the JSON scanner.

}  // namespace

net::Task<> discard_body(const Request& request, net::Downstream& client) {
  const net::Head& head = request.head();
  if (head.content_length.value_or(head.chunked ? SIZE_MAX : 0) > kLargestInlineBody) co_return;
  ByteClaim claim(request.router.buffer_shares.of_refused());
  static_cast<void>(co_await client.read_body(claim));
}

net::Task<Result<std::string>> receive_body(Request& request, net::Downstream& client) {
  request.body_claim.emplace(request.buffer());
  Result<std::string> bytes = co_await client.read_body(*request.body_claim);
  if (bytes) client.watch([&request] { request.cancellation.request_stop(); });
  co_return bytes;
}

bool is_slow_to_edit(const Request& request, size_t bytes) {
  const bool may_scan = request.config().guards.strongest() != config::Action::kOff || !request.config().rules.empty();
  return bytes > (may_scan ? kLargestInlineGuardedBody : kLargestInlineBody);
}

bool is_slow_to_read(const Request& request, size_t bytes) {
  return is_encoded(request.head()) || is_slow_to_edit(request, bytes);
}

net::Task<> run_by_size(Request& request, size_t bytes, const std::function<void()>& work) {
  if (is_slow_to_edit(request, bytes)) co_return co_await request.executor.offload(work);
  work();
}

std::unique_ptr<api::RequestBody> with_changes(const Request& request, const api::RequestBody& body,
                                               const api::BodyChanges& changes) {
  json::Splice edits(body.document());
  edits.apply(changes);
  std::unique_ptr<api::RequestBody> changed = body.with_bytes(edits.text());
  // A few more values or levels must not fail it.
  if (const auto error = changed->parse({.nesting = request.config().limits.nesting + 8, .json_values = SIZE_MAX}))
    throw Failure(*error);
  return changed;
}

std::optional<Answer> parse_body(Request& request, std::string bytes) {
  const Limits& limits = request.config().limits;
  if (is_encoded(request.head())) {
    Result<std::string> plain =
        net::decompress(request.head().get("content-encoding"), bytes, limits.decompressed_body, *request.body_claim);
    if (!plain) return request.refuse(plain.error());
    bytes = std::move(*plain);
  }
  if (request.is_preflight()) bytes.clear();
  request.body =
      std::make_unique<api::RequestBody>(request.route(), request.head().get("content-type"), std::move(bytes));
  if (const auto error = request.body->parse(limits)) return request.refuse(*error);
  const std::string& earlier = request.body->view().earlier_response;
  if (const std::string_view original = cache::original_response_id(earlier); original != earlier)
    request.body = with_changes(request, *request.body, {{"previous_response_id", json::quoted(original)}});
  if (!request.body_claim->resize(request.body->held_bytes())) return request.refuse(net::memory_is_full());
  return std::nullopt;
}

void read_conversation(Request& request) {
  Router& router = request.router;
  const api::RequestBody& body = *request.body;
  request.admission->read_scope(request.head(), body);
  request.owner = SaltedTenant(request.decision.tenant, request.salt_hash());
  if (const std::string_view session = session_of(request.head(), body.root()); !session.empty())
    request.session = hash64(session);
  if (!request.is_dry_run()) {
    request.decision.drift_tokens =
        router.drift.observe(request.owner, request.decision.tenant_name, body.root()["tools"], body.view());
  }

  request.reasoning = std::make_unique<reasoning::ReasoningDecider>(
      router.reasoning, request.config(), request.snapshot->models.classifier, request.owner, body);
  const uint64_t conversation = request.reasoning->identity();
  request.rollouts.emplace(request.config(), router.overrides,
                           conversation != 0 ? conversation : request.arrival.random);
  if (request.reasoning->classification() != nullptr)
    request.recorder->start_signals(*request.snapshot, request.owner, request.reasoning->conversation().question);
}

}  // namespace reckon::request
