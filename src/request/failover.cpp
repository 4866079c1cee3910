#include "request/failover.h"

#include "request/demand.h"
#include "request/headers.h"
#include "request/steps/choose.h"

namespace reckon::request {
namespace {

using State = schedule::Placement::State;

// A background call does not queue. It looks for spare capacity this often, for this long.
constexpr Duration kBetweenLooks = 200ms;
constexpr Duration kLongestLooking = 30s;

Error no_capacity(const fleet::Model& model, State why) {
  const std::string what = "no replica can serve " + quote(model.name());
  if (why == State::kNoReplica)
    return {Fault::kNoCapacity, what, "all are down, closed, or barred by require_salts",
            "start one; Reckon's log says what each answered"};
  if (why == State::kQueueFull)
    return {Fault::kNoCapacity, what, "the queue is full", "add replicas, or raise scheduling.queue"};
  return {Fault::kNoCapacity, what, "none had room in time", "add replicas, or raise scheduling.queue_wait"};
}

struct Retry {
  std::string_view cause;  // A label of reckon_retries_total.
  bool costs_budget;       // The attempt has put load on the fleet.
};

constexpr Retry kUnreachable{"unreachable", false};

std::optional<Retry> retry_after(net::CallProblem::Kind failure) {
  switch (failure) {
    case net::CallProblem::Kind::kUnreachable: return kUnreachable;
    case net::CallProblem::Kind::kBroken: return Retry{"broken", true};
    case net::CallProblem::Kind::kTimeout: return Retry{"timeout", true};
    case net::CallProblem::Kind::kNoMemory:
    case net::CallProblem::Kind::kTooLarge: break;
  }
  return std::nullopt;
}

}  // namespace

Failover::Failover(Request& request, const Transport& transport, CallSpec spec)
    : request_(request),
      transport_(transport),
      spec_(std::move(spec)),
      index_(request.decision.calls.size()),
      wakeup_(request.executor.new_wakeup()) {
  request.decision.calls.push_back({.purpose = spec_.purpose});
  if (!spec_.is_background && !spec_.is_prefill) request.decision.answering_call = index_;
  note_model();
}

void Failover::note_model() {
  const config::Family& family = spec_.plan.model().family;
  CallRecord& call = record();
  call.model = spec_.plan.model().name();
  call.fell_back = spec_.plan.has_fallen_back();
  switch_ = spec_.reasoning.value_or(request_.reasoning->edit());
  call.reasoning = request_.reasoning->label();
  call.thinks = request_.reasoning->thinks();
  if (!spec_.reasoning || !switch_.level) return;
  switch_.level = family.has_switch() ? std::optional(std::min(*switch_.level, family.top_level())) : std::nullopt;
  call.reasoning = switch_.level ? family.label(*switch_.level) : "";
  call.thinks = switch_.level > 0;
}

net::Task<Result<std::unique_ptr<schedule::Lease>>> Failover::pick_replica() {
  const Executor& executor = request_.executor;
  const Instant began = executor.now();
  while (!request_.is_cancelled()) {
    if (spec_.is_background && request_.admission->was_forgotten()) break;
    if (needs_translating()) {
      if (std::optional<Error> error = co_await translate()) co_return std::move(*error);
    }
    auto lease = std::make_unique<schedule::Lease>(request_.router.dispatcher, demand(),
                                                   record().attempts == 0 && !spec_.is_background && !spec_.is_prefill,
                                                   wakeup_->waker(), executor.now());
    Instant check_again;
    schedule::Placement placement = lease->check(executor.now(), check_again);
    for (; placement.state == State::kQueued; placement = lease->check(executor.now(), check_again)) {
      co_await wakeup_->wait(check_again, request_.cancellation.get_token());
      if (request_.is_cancelled()) co_return client_left();
    }
    if (spec_.is_background && !spec_.is_prefill && placement.state == State::kQueueFull &&
        executor.now() < began + kLongestLooking) {
      co_await wakeup_->wait(executor.now() + kBetweenLooks, request_.cancellation.get_token());
    } else if (placement.state != State::kPlaced) {
      lease.reset();
      if (std::optional<Error> error = co_await move_on(placement.state)) co_return std::move(*error);
    } else if (!spec_.is_background && !spec_.is_prefill && request_.admission->was_forgotten()) {
      // A request that was waiting when its tenant was forgotten goes on as one that came afterwards.
      request_.admission->derive_cache_scope();
      if (!request_.stored_response().empty()) co_return no_such_response();
    } else {
      note_placement(placement);
      co_return lease;
    }
  }
  co_return client_left();
}

// No replica of the model can take the call. Gives the error if there is nowhere else to go.
net::Task<std::optional<Error>> Failover::move_on(State why) {
  if (!spec_.plan.move_to_next_model()) {
    if (why != State::kNoReplica || !has_new_replicas()) co_return no_capacity(spec_.plan.model(), why);
    Result<CallSpec> fresh = choose_model(request_, request_.router.snapshot());
    if (!fresh) co_return fresh.error();
    spec_.plan = std::move(fresh->plan);
    spec_.snapshot = std::move(fresh->snapshot);
  }
  prefill_.reset();
  translation_.reset();
  may_split_ = true;
  // The other model's family may differ.
  if (!spec_.reasoning) co_await decide_reasoning(request_, spec_, *wakeup_);
  note_model();
  co_return std::nullopt;
}

// Whether a reload has brought replicas that this call's snapshot lacks, perhaps in place of its own.
bool Failover::has_new_replicas() const {
  const auto latest = request_.router.snapshot();
  const config::Tenancy& tenancy = latest->config.tenancy;
  const bool is_known = request_.admission->has_tenant() ? tenancy.named(request_.decision.tenant_name) != nullptr
                                                         : tenancy.tenants.empty();
  return is_known && !spec_.plan.stays_on_model() &&
         std::ranges::any_of(request_.catalog_in(*latest).replicas(),
                             [&](const auto& entry) { return !catalog().replicas().contains(entry.first); });
}

schedule::Demand Failover::demand() {
  schedule::Demand demand = demand_of(request_, spec_, body(), record());
  if (spec_.is_prefill) return demand;
  offer_prefill_replicas(demand);
  demand.streams = demand.streams && (transport_.shows_replies() || !spec_.is_relayed);
  if (!transport_.offers_all())
    std::erase_if(demand.candidates, [&](ReplicaId id) { return !transport_.offers(catalog().replicas().at(id)); });
  if (spec_.is_background && spec_.replica)
    std::erase_if(demand.candidates, [&](ReplicaId id) { return id != spec_.replica; });
  if (!request_.decision.shadow && !spec_.is_background) {
    auto [policy, avoided] = request_.rollouts->route(spec_.plan.model(), demand.candidates, request_.decision);
    demand.policy = policy;
    demand.avoided = std::move(avoided);
  }
  if (spec_.replica && std::ranges::count(demand.candidates, *spec_.replica) > 0) {
    demand.avoided = demand.candidates;
    std::erase(demand.avoided, *spec_.replica);
  }
  return demand;
}

void Failover::offer_prefill_replicas(schedule::Demand& demand) const {
  const fleet::Model& model = spec_.plan.model();
  if (model.prefill.empty()) return;
  demand.must_split = model.dialect_of(model.prefill[0]).server.is_sglang() && api::needs_bootstrap(body());
  if (demand.must_split || (may_split_ && !translates() && api::can_use_ticket(body())))
    demand.prefill_candidates = model.prefill;
}

void Failover::note_placement(const schedule::Placement& placement) {
  placement_ = placement;
  spec_.plan.mark_tried(replica());
  CallRecord& call = record();
  if (call.attempts > 0) call.tried.push_back(call.replica);
  call.replica = catalog().replicas().at(replica()).name;
  call.replica_id = replica();
  call.rank = placement.ranks > 1 ? std::optional(placement.rank) : std::nullopt;
  if (spec_.plan.model().is_disaggregated && !spec_.is_prefill && may_split_)
    call.prefill = placement.splits ? "split" : "not_split";
  call.picked_by = schedule::kReasonNames[static_cast<size_t>(placement.reason)];
  call.predicted_tokens = placement.prompt_tokens;
  call.predicted_cached = placement.cached_tokens;
  call.held += placement.held;
  call.outcome = Outcome::kClientLeft;  // Unless the reply gets to its end.
  call.usage = {};
  call.events = 0;
  call.first_token.reset();
  if (call.attempts++ > 0) request_.router.metrics.count_retry(retry_cause_);
}

bool Failover::is_by_alias() const {
  const std::string& name = body().view().model;
  return !name.empty() && name != config::kAutoModel && catalog().find(name) == nullptr &&
         catalog().find_by_alias(name) != nullptr;
}

bool Failover::asks_for_usage() const {
  if (spec_.is_prefill && !dialect().server.is_sglang()) return false;
  const bool is_needed = config().reasoning.mode != config::ReasoningMode::kPassthrough ||
                         request_.admission->has_tenant() || request_.router.ledger.is_on;
  return body().view().can_ask_for_usage && (transport_.shows_replies() || !spec_.is_relayed) &&
         config().ask_for_usage.value_or(is_needed && (!config().shadow || spec_.is_background));
}

// SGLang puts a request without a priority last, so where tenants have priorities, normal ones need theirs too.
std::optional<config::Priority> Failover::priority_to_tell() const {
  const bool is_told = request_.priority != config::Priority::kNormal || config().tenancy.has_priorities;
  return is_told ? std::optional(request_.priority) : std::nullopt;
}

std::optional<uint32_t> Failover::rank_to_tell() const {
  if (placement_.ranks == 1 || !may_name_rank_) return std::nullopt;
  const bool may_client_choose = config().tenancy.tenants.empty() && !spec_.plan.model().is_disaggregated;
  const json::Value root = body().root();
  const bool has_chosen = may_client_choose && (!request_.head().get(kRankHeader).empty() ||
                                                root["data_parallel_rank"].is_set() || root["routed_dp_rank"].is_set());
  return has_chosen ? std::nullopt : std::optional(placement_.rank);
}

std::unique_ptr<EditedBody> Failover::edit_body(const api::BodyChanges& changes) {
  const fleet::Model& model = spec_.plan.model();
  const fleet::Dialect& dialect = model.dialect_of(replica());
  if (const std::optional<size_t> level = switch_.level) {
    const bool is_written = dialect.family.has_switch() && (level == 0 || may_enable_thinking_);
    record().reasoning = is_written ? dialect.family.label(*level) : "";
  }
  const bool keeps_adapters = !spec_.plan.target().is_forced && !spec_.plan.has_fallen_back();
  const tenants::CacheScope& scope = request_.admission->cache_scope();
  const tenants::CacheScope without_response{scope.salt};
  auto edited = std::make_unique<EditedBody>(sent_body(),
                                             Edits{model,
                                                   dialect,
                                                   switch_to_write(),
                                                   asks_for_usage() && !translates(),
                                                   spec_.is_background || spec_.is_prefill ? without_response : scope,
                                                   keeps_adapters,
                                                   may_enable_thinking_,
                                                   priority_to_tell(),
                                                   spec_.asks_for_token_ids && !translates(),
                                                   {&spec_.changes, &changes},
                                                   is_by_alias()});
  offer_sample_prompt(*edited);
  return edited;
}

// The monitor has some prompts tokenized, to find them in the replica's KV events.
void Failover::offer_sample_prompt(const EditedBody& edited) const {
  const api::Api api = sent_body().route().api;
  const bool can_tokenize = (api == api::Api::kChat || api == api::Api::kCompletions) && !body().view().has_media;
  fleet::Monitor* monitor = request_.router.monitor;
  if (!can_tokenize || placement_.entry == 0 || body().size() >= kMiB || monitor == nullptr) return;
  const fleet::Model& model = spec_.plan.model();
  const RankId rank{replica(), placement_.rank};
  if (monitor->wants_sample_prompt(rank))
    monitor->take_sample_prompt({rank, placement_.entry, model.is_adapter() ? model.name() : "", edited.text()});
}

Outbound Failover::outbound(const EditedBody& body) {
  const fleet::Model& model = spec_.plan.model();
  const net::Head& head = request_.head();
  const api::Route& route = sent_body().route();
  const bool is_clients_route = &route == &request_.route();
  Steering steering{rank_to_tell(), {}, model.is_disaggregated};
  if (priority_to_tell() && dialect().server.is_vllm())
    steering.vllm_priority = static_cast<int>(request_.priority) - 1;
  const std::string& key = request_.is_preflight() ? std::string() : dialect().api_key;
  net::HeaderBlock headers =
      headers_for_replica(head, request_.decision, index_, key, !config().tenancy.tenants.empty(), steering);
  if (route.api == api::Api::kMessages && (translates() || dialect().server.is_hosted))
    add_anthropic_headers(head, key, headers);
  return {*spec_.snapshot,
          catalog().replicas().at(replica()),
          model.name(),
          is_clients_route ? head.method : route.method,
          is_clients_route ? head.target : route.path,
          std::move(headers),
          body.pieces(),
          fallbacks()};
}

Attempt::Terms Failover::attempt_terms() const {
  return {spec_.snapshot,
          index_,
          body().route().api,
          asks_for_usage(),
          spec_.needs_whole_reply || request_.restores_masked_values(),
          spec_.is_background,
          spec_.is_prefill,
          spec_.plan.model().is_disaggregated && !spec_.is_prefill,
          earlier_};
}

// The least loaded of those that a second attempt could go to.
std::vector<const fleet::Replica*> Failover::fallbacks() {
  std::vector<const fleet::Replica*> replicas;
  if (transport_.most_fallbacks() == 0 || !spec_.is_relayed || record().attempts > 1 || placement_.splits)
    return replicas;
  schedule::Demand others = demand();
  others.rank = rank_to_tell();  // The proxy would send them the same header.
  std::vector<ReplicaId> ids;
  request_.router.dispatcher.with([&](schedule::Scheduler& scheduler) {
    ids = scheduler.least_loaded(others, transport_.most_fallbacks(), request_.executor.now());
  });
  const fleet::Model& model = spec_.plan.model();
  for (const ReplicaId id : ids) {
    const fleet::Replica& other = catalog().replicas().at(id);
    const bool takes_same_body = &model.dialect_of(id) == &model.dialect_of(replica());
    if (takes_same_body && other.url.prefix == catalog().replicas().at(replica()).url.prefix)
      replicas.push_back(&other);
  }
  return replicas;
}

std::unique_ptr<schedule::Lease> Failover::follow_proxy(const fleet::Replica& fallback) {
  schedule::Demand there = demand();
  there.candidates = {fallback.id};
  there.is_under_way = true;
  there.rank = rank_to_tell();
  there.prefill_candidates.clear();
  const Instant now = request_.executor.now();
  auto lease =
      std::make_unique<schedule::Lease>(request_.router.dispatcher, std::move(there), false, wakeup_->waker(), now);
  Instant never;
  const schedule::Placement placement = lease->check(now, never);
  if (placement.state != State::kPlaced) return nullptr;
  retry_cause_ = "fallback";
  note_placement(placement);
  return lease;
}

bool Failover::should_retry(const Attempt& attempt, const ReplyHead& head, std::string_view first,
                            const EditedBody& body) {
  if (request_.is_cancelled() || spec_.is_background || head.body != ReplyHead::Body::kWhole) return false;
  std::optional<Retry> retry;
  if (attempt.failure() && attempt.was_stopped()) {
    spec_.plan.try_again(replica());
    retry = {"prefill", false};
  } else if (attempt.failure()) {
    retry = retry_after(*attempt.failure());
  } else if (attempt.has_ticket() && head.status >= 400 && !is_busy(head.status)) {
    spec_.plan.try_again(replica());
    retry = {"ticket", false};
  } else if (head.status == 400 && rank_to_tell() && (first.empty() || first.find("rank") != std::string_view::npos)) {
    // The server has come back with fewer ranks, and its metrics are yet to be read. Envoy may not show the body yet.
    may_name_rank_ = false;
    spec_.plan.try_again(replica());
    retry = {"rank", false};
  } else if (is_replicas_failure(head.status) || is_busy(head.status)) {
    retry = {"status", !is_busy(head.status)};
  } else if (head.status == 400 && body.enables_thinking()) {
    may_enable_thinking_ = false;
    spec_.plan.try_again(replica());
    retry = {"switch", false};
  } else if (head.status == 404 && spec_.plan.is_searching()) {
    retry = {"search", false};
  }
  if (!retry) return false;

  retry_cause_ = retry->cause;
  if (retry->cause != kUnreachable.cause) spec_.plan.mark_reached();
  if (!attempt.proxy_report().may_retry) return false;
  if (!spec_.plan.can_go_on(config().retries.attempts) && !has_new_replicas()) return false;
  if (!retry->costs_budget || request_.router.dispatcher.try_spend_retry()) return true;
  request_.router.metrics.count_retry_denied();
  return false;
}

Failover& Failover::prefill_call(const api::BodyChanges& changes) {
  if (!prefill_) {
    CallSpec spec = spec_;
    spec.plan = spec_.plan.for_prefill();
    spec.purpose = "prefill";
    spec.changes.insert(spec.changes.end(), changes.begin(), changes.end());
    spec.is_prefill = true;
    spec.is_relayed = spec.asks_for_token_ids = false;
    prefill_ = std::make_unique<Failover>(request_, transport_, std::move(spec));
  }
  prefill_->may_enable_thinking_ = may_enable_thinking_;
  if (dialect().server.is_vllm()) prefill_->switch_.budget = 0;  // It is asked for one token.
  return *prefill_;
}

void Failover::keep_replica(std::string_view retry_cause) {
  spec_.plan.try_again(replica());
  retry_cause_ = retry_cause;
}

void Failover::continue_stream(api::BodyChanges changes, api::EarlierOutput earlier) {
  spec_.changes = std::move(changes);
  spec_.plan.stay_on_model();
  earlier_ = earlier;
  retry_cause_ = "stream";
  prefill_.reset();
  may_split_ = false;  // A ticket would need the field that has the token ids.
}

}  // namespace reckon::request
