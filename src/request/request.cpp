#include "request/request.h"

#include "request/headers.h"

namespace reckon::request {
namespace {

bool is_in_ledger(const Request& request) {
  return request.router.ledger.is_on && !request.is_dry_run() && request.decision.was_taken() &&
         !request.route().runs_no_model() && request.route().body != api::BodyKind::kNone;
}

usage::Account account_of(const Decision& decision) {
  return {day_of(decision.time + decision.duration), decision.tenant_name, decision.key, decision.model};
}

config::Prices prices_of(const Request& request) {
  const fleet::Model* model = request.snapshot->catalog.find(request.decision.model);
  return model != nullptr ? model->prices : config::Prices();
}

}  // namespace

Request::Request(Router& shared, Executor& runs_on, Arrival given)
    : router(shared),
      executor(runs_on),
      arrival(std::move(given)),
      arrived(executor.now()),
      snapshot(router.snapshot()),
      recorder(std::make_shared<RequestRecorder>(router, is_dry_run())),
      decision(recorder->decision()) {
  decision.time = arrival.wall_time;
  decision.request_id = request_id(head(), arrival.random);
  decision.config_version = config().version;
  decision.shadow = config().shadow;
  if (config().telemetry.otlp)
    decision.trace = telemetry::begin_span(head().get("traceparent"), config().telemetry.sample, arrival.random);
}

Request::~Request() {
  finish();
  for (const CallRecord& call : decision.calls) {
    if (&call != &decision.call() && !decision.shadow)
      decision.saved_estimate -= static_cast<float>(call.output_tokens().value_or(0));
  }
  if (decision.saved_estimate != 0 && !decision.shadow && is_in_ledger(*this))
    router.ledger.add(account_of(decision), usage::Amounts::of_saving(decision.saved_estimate, prices_of(*this)));
}

void Request::finish() {
  if (is_dry_run() || std::exchange(is_finished, true)) return;
  if (!decision.calls.empty()) {
    decision.answer_with(decision.answering_call);
    decision.outcome = decision.call().outcome;
  }
  if (decision.status == Decision::kClientLeftStatus) decision.outcome = Outcome::kClientLeft;
  decision.duration = executor.now() - arrived;
  if (reasoning && !admission->was_forgotten()) reasoning->learn(decision);
  if (reasoning) reasoning->limit_estimate(decision);
  if (rollouts) rollouts->record(decision, router.canary_analysis, router.overrides, router.audit);
  if (!admission) return;
  const Usage used = admission->usage_of(decision);
  admission->settle(used);
  if (is_in_ledger(*this)) router.ledger.add(account_of(decision), usage::Amounts::of_request(used, prices_of(*this)));
}

uint64_t Request::salt_hash(uint64_t seed) const {
  const std::string& salt = admission->cache_scope().salt;
  return hash64(salt.empty() ? body->root()["cache_salt"].raw() : salt, seed);
}

ByteBudget& Request::buffer() const {
  if (is_preflight() || route().api == api::Api::kModels) return router.buffer_shares.of_refused();
  return config().tenancy.tenants.size() > 1 ? router.buffer_shares.of(decision.tenant) : router.buffered;
}

Answer Request::refuse(const Error& error) {
  decision.outcome = Outcome::kRefused;
  return error_answer(head().target, error);
}

void Request::remember_response(const std::string& id, const std::string& replica) const {
  if (admission->was_forgotten()) return;
  router.remember_owner(decision, id, replica);
  if (match.id.empty()) reasoning->remember_response(id);
  if (masked) router.remember_masked(decision.tenant, id, masked);
}

void Request::release_body() {
  if (keeps_body) return;
  if (reasoning) reasoning->release_text();
  body.reset();
  body_claim.reset();
}

}  // namespace reckon::request
