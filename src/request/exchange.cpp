// A request's way in, from top to bottom: identify, read, limit, screen, match the rules, guard, edit the content,
// choose the model, decide on reasoning, hash, queue and pick, send.
#include "request/exchange.h"

#include "api/prefix.h"
#include "base/text.h"
#include "request/headers.h"

namespace reckon::request {
namespace {

using State = schedule::Placement::State;

Error no_capacity(const fleet::Model& model, State why) {
  const std::string what = "no replica can serve " + quote(model.name());
  if (why == State::kNoReplica)
    return {Fault::kNoCapacity, what, "all are down, closed, or barred by require_salts",
            "start one; Reckon's log says what each answered"};
  if (why == State::kQueueFull)
    return {Fault::kNoCapacity, what, "the queue is full", "add replicas, or raise scheduling.queue"};
  return {Fault::kNoCapacity, what, "none had room in time", "add replicas, or raise scheduling.queue_wait"};
}

Error no_such_response() {
  return {Fault::kNotFound, "there is no such response", "", "use the id of one that this key's tenant has stored"};
}

}  // namespace

Exchange::Exchange(Router& router, Arrival arrival)
    : router_(router),
      arrival_(std::move(arrival)),
      snapshot_(router.snapshot()),
      recorder_(std::make_shared<RequestRecorder>(router, is_dry_run())),
      decision_{.time = arrival_.wall_time,
                .request_id = request_id(arrival_.head, arrival_.random),
                .config_version = config().version,
                .shadow = config().shadow} {
  if (config().telemetry.otlp)
    decision_.trace =
        telemetry::begin_span(arrival_.head.get("traceparent"), config().telemetry.sample, arrival_.random);
  identify();
}

void Exchange::identify() {
  const config::Tenancy& tenancy = config().tenancy;
  auto match = api::match_route(arrival_.head.method, arrival_.head.target);
  if (!match) return refuse(match.error());
  match_ = std::move(*match);
  decision_.route = match_.route->name;
  Result<tenants::Caller> caller = tenants::Caller();
  if (is_dry_run() && !tenancy.tenants.empty()) {
    caller->tenant =
        arrival_.dry_run->tenant.empty() ? tenancy.tenants.data() : tenancy.named(arrival_.dry_run->tenant);
    if (caller->tenant == nullptr)
      return refuse(
          {Fault::kNotFound, "there is no such tenant", "", suggest(arrival_.dry_run->tenant, tenancy.names())});
  } else if (!is_preflight()) {
    caller = tenants::identify(tenancy, router_.keyring, arrival_.head,
                               tenancy.proxy.from.empty() || !arrival_.peer ? "" : arrival_.peer(), arrival_.wall_time);
  }
  if (!caller) return refuse(caller.error());
  if (caller->tenant != nullptr) {
    decision_.tenant = caller->tenant->id;
    decision_.tenant_name = caller->tenant->name;
  }
  admission_.emplace(router_.quotas, router_.overrides, tenancy, std::move(*caller));
  if (is_dry_run() || match_.route->api == api::Api::kModels) return;
  if (const auto refusal = admission_->open(arrival_.now)) refuse_over_limit(*refusal);
}

ByteBudget& Exchange::buffer() const {
  if (is_refused() || is_preflight() || match_.route->api == api::Api::kModels)
    return router_.buffer_shares.of_refused();
  return config().tenancy.tenants.size() > 1 ? router_.buffer_shares.of(decision_.tenant) : router_.buffered;
}

size_t Exchange::largest_inline_body() const {
  const bool may_scan = config().guards.strongest() != config::Action::kOff || !config().rules.empty();
  return may_scan ? kLargestInlineGuardedBody : kLargestInlineBody;
}

void Exchange::refuse_over_limit(const tenants::Quotas::Refusal& refusal) {
  refuse(refusal.error);
  answer_.headers.add("retry-after", concat(refusal.retry_after));
}

bool Exchange::admit() {
  if (is_dry_run() || match_.route->api == api::Api::kModels) return true;
  if (config().audit.refuses_on_failure && router_.audit.is_failing()) {
    refuse({Fault::kNoCapacity, "the request cannot be audited", "the audit log cannot be written",
            "make room on its disk"});
  } else if (const auto error = admission_->check_background(payload_->view())) {
    refuse(*error);
  } else if (const auto refusal = admission_->charge(payload_->view(), arrival_.now)) {
    refuse_over_limit(*refusal);
  }
  return !is_refused();
}

void Exchange::read(std::string body) {
  if (is_refused()) return;
  if (is_preflight()) body.clear();
  payload_ = std::make_unique<api::RequestBody>(*match_.route, arrival_.head.get("content-type"), std::move(body));
  if (const auto error = payload_->parse(config().limits)) return refuse(*error);
  if (!admit()) return;
  admission_->read_scope(arrival_.head, *payload_);
  const std::string& salt = admission_->cache_scope().salt;
  const SaltedTenant owner{decision_.tenant, hash64(salt.empty() ? payload_->root()["cache_salt"].raw() : salt)};
  if (const std::string_view session = session_of(arrival_.head, payload_->root()); !session.empty())
    session_ = hash64(session);
  if (!is_dry_run())
    decision_.drift_tokens =
        router_.drift.observe(owner, decision_.tenant_name, payload_->root()["tools"], payload_->view());

  reasoning_ = std::make_unique<reasoning::ReasoningDecider>(router_.reasoning, config(), snapshot_->models.classifier,
                                                             owner, *payload_);
  rollouts_.emplace(config(), router_.overrides,
                    reasoning_->identity() != 0 ? reasoning_->identity() : arrival_.random);
  const std::string& question = reasoning_->conversation().question;
  const classify::PendingClassification* classification = reasoning_->classification();
  if (classification != nullptr) recorder_->start_signals(*snapshot_, owner, question);
  search_ = rules::RuleMatcher(
      config().rules, {payload_->view(), question, classification != nullptr ? classification->reading().language : "",
                       decision_.tenant_name, [this](std::string_view name) { return arrival_.head.get(name); }});
  if (config().guards.strongest() == config::Action::kOff && !search_.may_guard()) return;
  const bool waits =
      is_dry_run() || (!config().shadow && (search_.needs_findings() || search_.may_enforce(config().guards)));
  guard_check_ = std::make_unique<guards::GuardCheck>(config(), snapshot_->models.classifier, snapshot_->models.scans,
                                                      owner, *payload_, arrival_.now, waits ? arrival_.wake : nullptr);
  if (const auto error = guard_check_->refusal()) refuse(*error);
}

Step Exchange::advance(Instant now) {
  for (;;) {
    switch (stage_) {
      case Stage::kNeedsRule:
        if (const auto until = match_rule(now)) return Wait{*until};
        break;
      case Stage::kNeedsContent:
        if (payload_->size() > largest_inline_body() && changes_content()) return Work{[this] { edit_content(); }};
        edit_content();
        break;
      case Stage::kNeedsModel: choose_model(); break;
      case Stage::kNeedsChoice:
        if (const auto until = choose_reasoning(now)) return Wait{*until};
        break;
      case Stage::kNeedsReplica:
        if (auto step = find_replica(now)) return std::move(*step);
        break;
      case Stage::kAnswered:
        decision_.status = answer_.status;
        add_own_headers(answer_.headers);
        payload_.reset();
        return std::move(answer_);
    }
  }
}

void Exchange::refuse(const Error& error) {
  answer_ = error_answer(arrival_.head.target, error);
  decision_.outcome = Outcome::kRefused;
  stage_ = Stage::kAnswered;
}

// Returns a time while it waits for the encoder.
std::optional<Instant> Exchange::match_rule(Instant now) {
  if (classify::PendingClassification* classification = reasoning_->classification();
      classification != nullptr && search_.needs_subject()) {
    classification->ask_encoder(0, now + config().encoder_deadline, arrival_.wake);
    if (const auto until = classification->check(now)) return until;
    classification->describe(decision_);
  }
  const bool is_awaited = guard_check_ && guard_check_->is_awaited();
  if (const auto until = is_awaited ? guard_check_->wait(now) : std::nullopt) return until;
  rule_ = search_.finish(decision_.category,
                         is_awaited ? guard_check_->findings(config().guards.at_least_flagging()) : GuardRecord());
  if (rule_ != nullptr) decision_.rule = rule_->name;
  stage_ = Stage::kNeedsContent;
  if (is_awaited) decision_.guards = guard_check_->findings(guards());
  if (is_awaited && guard_check_->has_failed() && (search_.needs_findings() || guards().enforces())) {
    decision_.guards.effect = GuardEffect::kUnavailable;
    refuse(guards::guard_unavailable());
  }
  return std::nullopt;
}

config::Guards Exchange::guards() const { return rule_ != nullptr ? rule_->adjust(config().guards) : config().guards; }

const std::string& Exchange::stored_response() const {
  return match_.id.empty() ? payload_->view().earlier_response : match_.id;
}

bool Exchange::changes_content() const {
  return !config().shadow &&
         ((guard_check_ && guard_check_->is_awaited()) || (rule_ != nullptr && rule_->sets_prompt()));
}

void Exchange::edit_content() {
  stage_ = Stage::kNeedsModel;
  if (!changes_content()) return;
  if (guard_check_ && guard_check_->is_awaited() && guards().enforces()) {
    auto verdict = guard_check_->apply(guards(), *payload_, config().limits,
                                       router_.placeholders_after(decision_.tenant, stored_response()));
    decision_.guards = std::move(verdict.record);
    if (verdict.refusal) return refuse(*verdict.refusal);
    if (verdict.body) payload_ = std::move(verdict.body);
    masked_ = std::move(verdict.masked);
  }
  if (rule_ != nullptr && rule_->sets_prompt() && match_.route->takes_switch) {
    payload_ = payload_->with_system_prompt(
        rule_->prompt.name.empty() ? rule_->system_prompt : rollouts_->prompt_text(rule_->prompt.name, decision_));
    if (const auto error = payload_->parse(config().limits)) refuse(*error);
  }
}

// SGLang applies the adapter that `lora_path` names, whatever `model` says.
Result<std::string> Exchange::wanted_model() const {
  const api::View& view = payload_->view();
  for (const std::string& name : view.adapters) {
    if (admission_->is_bound_to_models() && catalog().find(name) == nullptr) return unknown_model(catalog(), name);
  }
  const fleet::Model* adapter = view.adapters.size() == 1 ? catalog().find(view.adapters[0]) : nullptr;
  const fleet::Model* named = catalog().find(view.model);
  const bool applies = adapter != nullptr && adapter->is_adapter() && !adapter->replicas.empty() &&
                       adapter->dialect_of(adapter->replicas[0]).server.names_adapters_with_base &&
                       (named == nullptr || named->name() == adapter->facts.parent);
  return applies ? adapter->name() : view.model;
}

void Exchange::choose_model() {
  if (match_.route->api == api::Api::kModels) {
    auto answer = models_answer(catalog(), match_.id);
    if (!answer) return refuse(answer.error());
    answer_ = std::move(*answer);
    decision_.outcome = Outcome::kAnswered;
    stage_ = Stage::kAnswered;
    return;
  }
  const api::View& view = payload_->view();
  Result<std::string> wanted = wanted_model();
  if (!wanted) return refuse(wanted.error());
  FailoverPlan::Target target{.model = std::move(*wanted),
                              .needs = {view.prompt_tokens + (view.output_limit != SIZE_MAX ? view.output_limit : 0),
                                        view.has_tools, view.has_media},
                              .names_stored_response = !stored_response().empty()};
  if (target.names_stored_response) target.owner = router_.owner_of(decision_, stored_response(), catalog());
  if (target.names_stored_response && !target.owner && !admission_->owns_response(stored_response()))
    return refuse(no_such_response());
  if (config().mimics_vsr && target.model == "MoM") target.model.clear();
  target.preferred = reasoning_->bound_model();
  // Fetching or cancelling a stored response sends no prompt, so no rule's model applies.
  if (rule_ != nullptr && !rule_->model.name.empty() && !config().shadow && match_.id.empty()) {
    if (rule_->forces_model) target.model = rule_->model.name;
    if (target.preferred.empty()) target.preferred = rule_->model.name;
    target.is_forced = rule_->forces_model;
  }
  auto plan = FailoverPlan::plan(catalog(), std::move(target));
  if (!plan) return refuse(plan.error());
  plan_ = std::make_unique<FailoverPlan>(std::move(*plan));
  stage_ = Stage::kNeedsChoice;
}

// Runs again for a fallback model, whose family may differ.
std::optional<Instant> Exchange::choose_reasoning(Instant now) {
  const config::ReasoningMode mode =
      rule_ != nullptr ? rule_->mode.value_or(config().reasoning.mode) : config().reasoning.mode;
  double saturation = 0;
  if (config().reasoning.saturation_factor != 1)
    router_.dispatcher.with(
        [&](schedule::Scheduler& scheduler) { saturation = scheduler.saturation(plan_->model().replicas, now); });
  const reasoning::ReasoningDecider::Terms terms{config(),       mode,
                                                 plan_->model(), arrival_.random,
                                                 is_dry_run(),   is_dry_run() ? arrival_.dry_run->price : std::nullopt,
                                                 saturation};
  if (const auto until = reasoning_->decide(terms, *payload_, now, arrival_.wake, decision_)) return until;
  decision_.model = plan_->model().name();
  decision_.fell_back = plan_->has_fallen_back();
  watch_guards();
  stage_ = Stage::kNeedsReplica;
  return std::nullopt;
}

// Guards that only flag get the encoder once routing has no more need of it.
void Exchange::watch_guards() {
  if (guard_check_ && !guard_check_->is_awaited())
    guard_check_->run_in_background(
        guards(), [recorder = recorder_](GuardRecord found) { recorder->take_guards(std::move(found)); });
  guard_check_.reset();
}

// The prompt is hashed as the replica will get it, under all else that keeps caches apart.
schedule::Demand Exchange::make_demand() {
  const fleet::Model& model = plan_->model();
  const api::View& view = payload_->view();
  schedule::Demand demand = plan_->demand(config().retries.attempts);
  const std::string& salt = admission_->cache_scope().salt;
  const uint64_t owner = hash64(salt.empty() ? payload_->root()["cache_salt"].raw() : salt, hash64(model.name()));
  api::Prefix prefix = api::read_prefix(*match_.route, payload_->root(),
                                        model.family.flips_head ? hash64(decision_.reasoning, owner) : owner);
  demand.tenant = decision_.tenant;
  demand.prompt_tokens =
      std::max<size_t>(prefix.blocks.empty() ? 1 : prefix.blocks.back().end,
                       prefix.blocks.size() % api::Prefix::kMostBlocks == 0 ? view.prompt_tokens : 0);
  demand.blocks = std::move(prefix.blocks);
  demand.opening = prefix.opening;
  demand.head = prefix.head;
  demand.session = session_ == 0 ? 0 : Random::mix(session_ ^ owner);
  demand.adapter = model.facts.parent.empty() ? 0 : hash64(model.name());
  demand.is_later_turn = prefix.is_later_turn;
  demand.streams = view.streams && arrival_.sees_reply_body;
  demand.thinks = decision_.shadow ? model.family.thinks_by_default : decision_.thinks;
  demand.output_limit = match_.route->api == api::Api::kOther && !match_.route->generates ? 1 : view.output_limit;
  demand.is_dry_run = is_dry_run();
  demand.weight = admission_->weight();
  if (arrival_.is_offered)
    std::erase_if(demand.candidates, [&](ReplicaId id) { return !arrival_.is_offered(catalog().replicas().at(id)); });
  if (!decision_.shadow) {
    auto [policy, avoided] = rollouts_->route(model, demand.candidates, decision_);
    demand.policy = policy;
    demand.avoided = std::move(avoided);
  }
  return demand;
}

// A request that was waiting when its tenant was forgotten goes on as one that came afterwards.
bool Exchange::start_over_if_forgotten() {
  if (!admission_->was_forgotten()) return false;
  admission_->derive_cache_scope();
  lease_.reset();
  if (!stored_response().empty()) refuse(no_such_response());
  return true;
}

std::optional<Step> Exchange::find_replica(Instant now) {
  if (!lease_)
    lease_ = std::make_unique<schedule::Lease>(router_.dispatcher, make_demand(), decision_.attempts == 0,
                                               arrival_.wake, now);
  Wait wait;
  const schedule::Placement placement = lease_->check(now, wait.until);
  if (placement.state == State::kQueued) return wait;
  if (placement.state == State::kPlaced) {
    if (start_over_if_forgotten()) return std::nullopt;
    Send send = prepare_attempt(placement);
    if (arrival_.fallbacks > 0 && decision_.attempts == 1) send.fallbacks = fallbacks(now);
    return send;
  }
  lease_.reset();
  move_on(placement.state);
  return std::nullopt;
}

void Exchange::note_placement(const schedule::Placement& placement) {
  replica_ = placement.replica;
  plan_->mark_tried(replica_);
  if (decision_.attempts > 0) decision_.tried.push_back(decision_.replica);
  decision_.replica = snapshot_->catalog.replicas().at(replica_).name;
  decision_.picked_by = schedule::kReasonNames[static_cast<size_t>(placement.reason)];
  decision_.predicted_tokens = placement.prompt_tokens;
  decision_.predicted_cached = placement.cached_tokens;
  decision_.held += placement.held;
  if (decision_.attempts++ > 0) router_.metrics.count_retry(retry_cause_);
}

Send Exchange::prepare_attempt(const schedule::Placement& placement) {
  note_placement(placement);
  const fleet::Model& model = plan_->model();
  const fleet::Dialect& dialect = model.dialect_of(replica_);
  const Edits edits{model,
                    dialect,
                    reasoning_->edit(),
                    asks_for_usage(),
                    admission_->cache_scope(),
                    !plan_->target().is_forced && !plan_->has_fallen_back(),
                    may_enable_thinking_};
  edited_ = std::make_unique<EditedBody>(*payload_, edits);
  enabled_thinking_ = edited_->enables_thinking();
  if (const std::optional<size_t> level = edits.reasoning.level) {
    const bool is_written = dialect.family.has_switch() && (level == 0 || may_enable_thinking_);
    decision_.reasoning = is_written ? dialect.family.label(*level) : "";
  }
  Send send{&snapshot_->catalog.replicas().at(replica_),
            headers_for_replica(arrival_.head, decision_, is_preflight() ? "" : dialect.api_key,
                                !config().tenancy.tenants.empty()),
            {edited_->pieces().begin(), edited_->pieces().end()},
            model.name()};
  const bool can_tokenize = (match_.route->api == api::Api::kChat || match_.route->api == api::Api::kCompletions) &&
                            !payload_->view().has_media;
  if (can_tokenize && placement.entry != 0 && payload_->size() < kMiB && router_.monitor != nullptr &&
      router_.monitor->wants_sample_prompt(replica_)) {
    router_.monitor->take_sample_prompt(
        {replica_, placement.entry, model.facts.parent.empty() ? "" : model.name(), join(send.body, "")});
  }
  return send;
}

// The least loaded of those that a second attempt could go to.
std::vector<const fleet::Replica*> Exchange::fallbacks(Instant now) {
  const schedule::Demand demand = make_demand();
  std::vector<ReplicaId> ids;
  router_.dispatcher.with(
      [&](schedule::Scheduler& scheduler) { ids = scheduler.least_loaded(demand, arrival_.fallbacks, now); });
  std::vector<const fleet::Replica*> replicas;
  for (const ReplicaId id : ids) {
    const fleet::Replica& other = catalog().replicas().at(id);
    const fleet::Model& model = plan_->model();
    const bool takes_same_body = &model.dialect_of(id) == &model.dialect_of(replica_);
    if (takes_same_body && other.url.prefix == catalog().replicas().at(replica_).url.prefix) replicas.push_back(&other);
  }
  return replicas;
}

bool Exchange::asks_for_usage() const {
  return payload_->view().can_ask_for_usage && arrival_.sees_reply_body &&
         config().ask_for_usage.value_or(
             (config().reasoning.mode != config::ReasoningMode::kPassthrough || admission_->has_tenant()) &&
             !config().shadow);
}

// Whether a reload has brought replicas that this request's snapshot lacks, perhaps in place of its own.
bool Exchange::has_new_replicas() const {
  const auto latest = router_.snapshot();
  const config::Tenancy& tenancy = latest->config.tenancy;
  const bool is_known =
      admission_->has_tenant() ? tenancy.named(decision_.tenant_name) != nullptr : tenancy.tenants.empty();
  return is_known && std::ranges::any_of(latest->catalog_for(decision_.tenant).replicas(), [&](const auto& entry) {
           return !catalog().replicas().contains(entry.first);
         });
}

// No replica of the model can take the request.
void Exchange::move_on(State why) {
  if (plan_->move_to_next_model()) {
    stage_ = Stage::kNeedsChoice;
  } else if (why == State::kNoReplica && has_new_replicas()) {
    plan_.reset();
    if (!first_snapshot_) first_snapshot_ = snapshot_;
    snapshot_ = router_.snapshot();
    stage_ = Stage::kNeedsModel;
  } else if (decision_.attempts > 0) {
    stage_ = Stage::kAnswered;  // With what the last attempt gave.
  } else {
    refuse(no_capacity(plan_->model(), why));
  }
}

}  // namespace reckon::request
