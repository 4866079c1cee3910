#include "request/flows/samples.h"

#include "base/text.h"
#include "request/steps/read.h"

namespace reckon::request {
namespace {

// Only Chat Completions give them on every server. llama.cpp refuses them for a stream with tools.
bool can_add_logprobs(const api::RequestBody& body) {
  return body.route().api == api::Api::kChat && !body.root()["logprobs"].is_true() && !body.view().has_tools;
}

std::string without_web_search(json::Value tools) {
  std::vector<std::string_view> kept;
  for (const json::Value tool : tools.items()) {
    if (!api::is_web_search(tool)) kept.push_back(tool.raw());
  }
  return concat('[', join(kept, ","), ']');
}

// Null if the client's own body will do.
std::shared_ptr<const api::RequestBody> sample_body(const Request& request, bool adds_logprobs, bool is_background) {
  const api::RequestBody& own = *request.body;
  const bool would_be_stored = own.route().api == api::Api::kResponses || own.root()["store"].is_true();
  if (!adds_logprobs && !is_background) return nullptr;
  api::BodyChanges changes;
  if (adds_logprobs) changes = {{"logprobs", "true"}, {"top_logprobs", "5"}};
  if (is_background && would_be_stored) changes.emplace_back("store", "false");
  if (is_background && own.view().may_search) changes.emplace_back("tools", without_web_search(own.root()["tools"]));
  if (is_background && own.root()["request_id"].exists()) changes.emplace_back("request_id", std::nullopt);
  return with_changes(request, own, changes);
}

}  // namespace

Sample sample_of(const api::ReplyContent& content, const CallRecord& call, bool is_draft) {
  const size_t estimate = content.text.size() / api::kBytesPerToken;
  return {content, call.output_tokens().value_or(static_cast<double>(estimate)), is_draft};
}

CallSpec with_switch(CallSpec usual, std::string_view purpose, size_t level) {
  usual.purpose = purpose;
  usual.reasoning = reasoning::Switch{level};
  usual.plan.stay_on_model();
  return usual;
}

net::Task<Call> call_for_sample(Request& request, CallSpec spec, Upstream& upstream, bool is_draft,
                                bool& has_own_logprobs) {
  has_own_logprobs = is_draft && can_add_logprobs(*request.body);
  for (;; has_own_logprobs = false) {
    const std::function<void()> edit = [&] { spec.body = sample_body(request, has_own_logprobs, spec.is_background); };
    co_await run_by_size(request, request.body->size(), edit);
    Call call = co_await upstream.call(spec);
    const bool is_refused = !request.is_cancelled() && (call.head().status == 400 || call.head().status == 422);
    if (!has_own_logprobs || !is_refused) co_return call;
  }
}

std::optional<double> cost_of_extra_call(const CallRecord& call, double prompt_tokens) {
  const std::optional<double> output = call.output_tokens();
  if (!output) return call.attempts > 0 && call.outcome == Outcome::kStopped ? std::nullopt : std::optional(0.0);
  return *output + prompt_tokens / reasoning::kReadPerWritten;
}

}  // namespace reckon::request
