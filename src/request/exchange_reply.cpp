// A request's way out: retry, stream the reply, account.
#include "api/errors.h"
#include "base/text.h"
#include "net/request.h"
#include "request/exchange.h"
#include "request/headers.h"

namespace reckon::request {
namespace {

using schedule::Verdict;
using Kind = net::CallProblem::Kind;

// The scheduler hears of a stream's growth this seldom, because each report takes its lock.
constexpr size_t kEventsPerReport = 32;

constexpr std::string_view kUnreachable = "unreachable";

bool is_replicas_failure(int status) { return status == 500 || status == 502 || status == 504; }
// A full queue says nothing of a replica's health. Anthropic's status for it is 529.
bool is_busy(int status) { return status == 503 || status == 529; }

std::optional<Verdict> verdict_of(int status) {
  if (is_busy(status)) return std::nullopt;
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
    case Kind::kBroken: break;
  }
  return {Fault::kUpstream, "the replica failed before its answer was complete", problem.detail, "try again"};
}

}  // namespace

void Exchange::retry_or_answer(Answer answer, std::string_view cause, bool costs_budget) {
  lease_.reset();
  stream_.reset();
  restorer_.reset();
  decision_.first_token.reset();
  has_first_token_ = false;
  reported_events_ = 0;
  answer_ = std::move(answer);
  retry_cause_ = cause;
  if (cause != kUnreachable) plan_->mark_reached();
  decision_.outcome = answer_.status >= 500 ? Outcome::kReplicaError : Outcome::kAnswered;
  stage_ = Stage::kAnswered;
  if (!may_retry_ || (!plan_->can_go_on(snapshot_->config.retries.attempts) && !has_new_replicas())) return;
  if (costs_budget && !router_.dispatcher.try_spend_retry()) return router_.metrics.count_retry_denied();
  stage_ = Stage::kNeedsReplica;
}

void Exchange::attempt_failed(const net::CallProblem& problem, Instant now) {
  if (problem.kind == Kind::kNoMemory) {
    lease_->end(std::nullopt, now);
    stream_.reset();
    return refuse(describe(problem));
  }
  const bool unreachable = problem.kind == Kind::kUnreachable;
  lease_->end(unreachable ? Verdict::kUnreachable : Verdict::kFailed, now);
  std::string_view cause = problem.kind == Kind::kTimeout ? "timeout" : "broken";
  if (unreachable) cause = kUnreachable;
  // A request that reached nobody has put no load on the fleet.
  retry_or_answer(error_answer(arrival_.head.target, describe(problem)), cause, /*costs_budget=*/!unreachable);
}

void Exchange::served_instead(const fleet::Replica& fallback, Instant now) {
  schedule::Demand demand = make_demand();
  demand.candidates = {fallback.id};
  demand.is_under_way = true;
  auto lease = std::make_unique<schedule::Lease>(router_.dispatcher, std::move(demand), false, arrival_.wake, now);
  Instant never;
  const schedule::Placement placement = lease->check(now, never);
  if (placement.state != schedule::Placement::State::kPlaced) return;
  std::exchange(lease_, std::move(lease))->end(Verdict::kFailed, now);
  retry_cause_ = "fallback";
  note_placement(placement);
}

void Exchange::take_whole_reply(const net::Head& head, std::string body, Instant now) {
  if (head.status < 300) take_facts(api::read_reply(match_.route->api, body));
  lease_->end(verdict_of(head.status), now, counts());
  Answer answer{head.status, headers_for_client(head), std::move(body)};
  // A busy replica has done no work for the request, so trying another adds no load.
  if (is_replicas_failure(head.status) || is_busy(head.status))
    return retry_or_answer(std::move(answer), "status", /*costs_budget=*/!is_busy(head.status));
  if (head.status == 400 && enabled_thinking_) {
    may_enable_thinking_ = false;
    plan_->try_again(replica_);
    return retry_or_answer(std::move(answer), "switch", /*costs_budget=*/false);
  }
  if (head.status == 404 && plan_->is_searching())
    return retry_or_answer(std::move(answer), "search", /*costs_budget=*/false);

  if (restores() && head.status < 300) answer.body = api::restore_reply(*masked_, std::move(answer.body));
  answer_ = std::move(answer);
  decision_.outcome = Outcome::kAnswered;
  stage_ = Stage::kAnswered;
}

void Exchange::take_stream_error(net::Head head, Instant now) {
  api::StreamError error = *stream_->error();
  stream_.reset();
  head.status = error.status;
  for (net::Header& header : head.headers) {
    if (same_ignoring_case(header.name, "content-type")) header.value = "application/json";
  }
  take_whole_reply(head, std::move(error.body), now);
}

void Exchange::reply_was_too_large(Instant now) {
  lease_->end(std::nullopt, now);
  refuse({Fault::kUpstream, "the reply is too large to have its masked values restored",
          "it passes limits.reply_buffer", "ask for a stream, or raise that limit"});
}

void Exchange::open_stream() {
  stream_.emplace(match_.route->api, asks_for_usage());
  if (restores()) restorer_ = std::make_unique<api::StreamRestorer>(masked_);
}

void Exchange::restore_events(std::string& out, size_t from, bool is_last) {
  if (!restorer_) return;
  const std::string masked = out.substr(from);
  out.resize(from);
  restorer_->pass(masked, out);
  if (is_last) std::exchange(restorer_, nullptr)->finish(out);
}

net::HeaderBlock Exchange::begin_reply(const net::Head& head) {
  edited_.reset();
  payload_.reset();  // A stream can last for minutes, and there will be no other attempt.
  reasoning_->release_text();
  answer_ = {};
  decision_.status = head.status;
  decision_.outcome = Outcome::kClientLeft;  // Unless it gets to its end.
  net::HeaderBlock headers = headers_for_client(head);
  add_own_headers(headers);
  if (stream_ && head.get("x-accel-buffering").empty()) headers.add("x-accel-buffering", "no");
  return headers;
}

void Exchange::pass_stream(std::string_view bytes, std::string& out, Instant now) {
  if (!stream_) return;
  const bool knew_id = !stream_->facts().response_id.empty();
  const size_t before = out.size();
  stream_->pass(bytes, out);
  restore_events(out, before, stream_->has_ended());
  if (stream_began_with_error()) return;
  if (!decision_.first_token && stream_->events() > 0) {
    decision_.first_token = now - arrival_.now;
  }
  // The first two events of a Responses stream come before the prompt has been read.
  const bool is_announced = match_.route->api == api::Api::kResponses;
  if (stream_->events() > (is_announced ? 2 : 0) && !std::exchange(has_first_token_, true)) lease_->first_token(now);
  // The client may ask after the response while it is still being streamed.
  if (!knew_id && !stream_->facts().response_id.empty()) take_facts(stream_->facts());
  if (stream_->events() >= reported_events_ + kEventsPerReport) {
    lease_->progress(stream_->events() - std::exchange(reported_events_, stream_->events()), now);
  }
}

void Exchange::end_reply(const std::optional<net::CallProblem>& problem, std::string& out, Instant now) {
  const size_t before = out.size();
  const bool complete = stream_ ? stream_->finish(!problem, out) : !problem;
  restore_events(out, before, /*is_last=*/true);
  if (stream_ && !complete) {
    const net::CallProblem cut_short{Kind::kBroken, "its stream ended without a last event"};
    out += api::error_event(match_.route->api, describe(problem.value_or(cut_short)), stream_->events());
  }
  take_facts(stream_ ? stream_->facts() : reply_ends_.read(match_.route->api));
  std::optional<Verdict> verdict = Verdict::kFailed;
  if (complete) verdict = verdict_of(stream_ && stream_->error() ? stream_->error()->status : decision_.status);
  if (!complete && problem && problem->kind == Kind::kNoMemory) verdict.reset();
  lease_->end(verdict, now, counts());
  decision_.outcome = complete ? Outcome::kAnswered : Outcome::kStreamBroken;
  if (decision_.status >= 500 || (stream_ && stream_->reported_error())) decision_.outcome = Outcome::kReplicaError;
}

void Exchange::take_facts(const api::ReplyFacts& facts) {
  if (match_.id.empty()) decision_.usage = facts.usage;  // Fetching a stored response spends no tokens.
  if (!facts.response_id.empty() && !admission_->was_forgotten()) {
    router_.remember_owner(decision_, facts.response_id);
    if (match_.id.empty()) reasoning_->remember_response(facts.response_id);
    if (masked_) router_.remember_masked(decision_.tenant, facts.response_id, masked_);
  }
}

void Exchange::add_own_headers(net::HeaderBlock& headers) const {
  headers.add("x-request-id", decision_.request_id);
  // Anthropic's SDK reads this name.
  if (api::error_style(arrival_.head.target) == api::Api::kMessages) headers.add("request-id", decision_.request_id);
  if (decision_.guards.effect > GuardEffect::kFlagged) headers.add("x-reckon-guard", name_of(decision_.guards.effect));
  if (decision_.guards.unchecked_bytes > 0) headers.add("x-reckon-unchecked", concat(decision_.guards.unchecked_bytes));
  if (decision_.attempts == 0 || is_preflight()) return;
  headers.add("x-reckon-model", decision_.model);
  if (config().mimics_vsr) add_vsr_headers(decision_, rule_ != nullptr && rule_->sets_prompt(), headers);
  if (decision_.shadow) headers.add("x-reckon-shadow", "true");
  if (!decision_.rule.empty()) headers.add("x-reckon-rule", decision_.rule);
  if (!decision_.reasoning.empty()) headers.add("x-reckon-reasoning", decision_.reasoning);
  if (!decision_.category.empty()) headers.add("x-reckon-category", decision_.category);
  if (decision_.why != Why::kNoTemplate) headers.add("x-reckon-why", name_of(decision_.why));
  // The SDK's retries would multiply with ours.
  if (decision_.attempts > 1 && decision_.status >= 500) headers.add("x-should-retry", "false");
}

void Exchange::close(Instant now) {
  watch_guards();
  if (stream_) take_facts(stream_->facts());
  if (lease_ && stream_ && stream_->has_ended())
    lease_->end(verdict_of(stream_->error() ? stream_->error()->status : decision_.status), now, counts());
  if (lease_) lease_->end(std::nullopt, now);
  if (stream_) {
    // SDKs hang up on the last event, which can be before the replica's last byte.
    if (decision_.outcome == Outcome::kClientLeft && stream_->has_ended()) {
      decision_.outcome = stream_->reported_error() ? Outcome::kReplicaError : Outcome::kAnswered;
    }
  }
  if (decision_.status == Decision().status) decision_.outcome = Outcome::kClientLeft;
  decision_.duration = now - arrival_.now;
  if (reasoning_ && !admission_->was_forgotten()) reasoning_->learn(decision_);
  if (rollouts_) rollouts_->record(decision_, router_.canary_analysis, router_.overrides, router_.audit);
  if (admission_) admission_->settle(&decision_, stream_ ? stream_->events() : 0);
  std::exchange(recorder_, nullptr)->settle(std::move(decision_));
}

}  // namespace reckon::request
