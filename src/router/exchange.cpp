// A request's way in, from top to bottom: identify, read, limit, screen, match the rules, guard, edit the content,
// choose the model, decide on reasoning, hash, queue and pick, send.
#include "router/exchange.h"

#include "api/prefix.h"
#include "base/text.h"
#include "router/headers.h"

namespace reckon::router {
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

}  // namespace

Exchange::Exchange(Router& router, Arrival arrival)
    : router_(router),
      arrival_(std::move(arrival)),
      snapshot_(router.snapshot()),
      account_(std::make_shared<Account>(router, is_rehearsal())),
      decision_{.time = arrival_.wall_time,
                .request_id = request_id(arrival_.head, arrival_.random),
                .config_version = config().version,
                .shadow = config().shadow} {
  if (config().telemetry.otlp)
    decision_.trace = begin_span(arrival_.head.get("traceparent"), config().telemetry.sample, arrival_.random);
  identify();
}

void Exchange::identify() {
  const config::Tenancy& tenancy = config().tenancy;
  auto match = api::match_route(arrival_.head.method, arrival_.head.target);
  if (!match) return refuse(match.error());
  match_ = std::move(*match);
  decision_.route = match_.route->name;
  Result<policy::Caller> caller = policy::Caller();
  if (is_rehearsal() && !tenancy.tenants.empty()) {
    caller->tenant =
        arrival_.rehearsal->tenant.empty() ? tenancy.tenants.data() : tenancy.named(arrival_.rehearsal->tenant);
    if (caller->tenant == nullptr)
      return refuse(
          {Fault::kNotFound, "there is no such tenant", "", suggest(arrival_.rehearsal->tenant, tenancy.names())});
  } else if (!is_preflight()) {
    caller = policy::identify(tenancy, router_.keyring, arrival_.head,
                              tenancy.proxy.from.empty() || !arrival_.peer ? "" : arrival_.peer(), arrival_.wall_time);
  }
  if (!caller) return refuse(caller.error());
  if (caller->tenant != nullptr) {
    decision_.tenant = caller->tenant->id;
    decision_.tenant_name = caller->tenant->name;
  }
  admission_.emplace(router_, tenancy, std::move(*caller));
}

bool Exchange::admit() {
  if (is_rehearsal() || match_.route->api == api::Api::kModels) return true;
  if (config().audit.refuses_on_failure && router_.audit.is_failing()) {
    refuse({Fault::kNoCapacity, "the request cannot be audited", "the audit log cannot be written",
            "make room on its disk"});
  } else if (const auto refusal = admission_->admit(payload_->view().prompt_tokens, arrival_.now)) {
    refuse(refusal->error);
    answer_.headers.add("retry-after", concat(refusal->retry_after));
  }
  return !is_refused();
}

void Exchange::read(std::string body) {
  if (is_refused()) return;
  if (is_preflight()) body.clear();
  payload_ = std::make_unique<Payload>(*match_.route, arrival_.head.get("content-type"), std::move(body));
  if (const auto error = payload_->read(config().limits)) return refuse(*error);
  if (!admit()) return;
  separation_ = admission_->separation(arrival_.head, *payload_);
  if (!is_rehearsal())
    decision_.drift_tokens =
        router_.drift.observe(decision_.tenant, decision_.tenant_name, payload_->root()["tools"], payload_->view());

  deliberation_ = std::make_unique<Deliberation>(router_, *snapshot_, decision_.tenant, *payload_);
  canaries_.emplace(router_, config(), deliberation_->identity() != 0 ? deliberation_->identity() : arrival_.random);
  const std::string& question = deliberation_->conversation().question;
  const Inquiry* inquiry = deliberation_->inquiry();
  if (inquiry != nullptr) account_->start_signals(*snapshot_, decision_.tenant, question);
  search_ = policy::RuleSearch(
      config().rules, {payload_->view(), question, inquiry != nullptr ? inquiry->reading().language : "",
                       decision_.tenant_name, [this](std::string_view name) { return arrival_.head.get(name); }});
  if (config().guards.strongest() == config::Action::kOff && !search_.may_guard()) return;
  const bool waits =
      is_rehearsal() || (!config().shadow && (search_.needs_findings() || search_.may_enforce(config().guards)));
  inspection_ = std::make_unique<Inspection>(*snapshot_, decision_.tenant, *payload_, arrival_.now,
                                             waits ? arrival_.wake : nullptr);
}

Step Exchange::advance(Instant now) {
  for (;;) {
    switch (stage_) {
      case Stage::kNeedsRule:
        if (const auto until = match_rule(now)) return Wait{*until};
        break;
      case Stage::kNeedsContent:
        if (payload_->size() > kLargestInlineBody && changes_content()) return Work{[this] { edit_content(); }};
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
  if (Inquiry* inquiry = deliberation_->inquiry(); inquiry != nullptr && search_.needs_subject()) {
    inquiry->ask_encoder(0, now + config().encoder_deadline, arrival_.wake);
    if (const auto until = inquiry->check(now)) return until;
    inquiry->describe(decision_);
  }
  const bool is_awaited = inspection_ && inspection_->is_awaited();
  if (const auto until = is_awaited ? inspection_->wait(now) : std::nullopt) return until;
  rule_ = search_.finish(decision_.category,
                         is_awaited ? inspection_->findings(config().guards.at_least_flagging()) : GuardRecord());
  if (rule_ != nullptr) decision_.rule = rule_->name;
  stage_ = Stage::kNeedsContent;
  if (is_awaited) decision_.guards = inspection_->findings(guards());
  if (is_awaited && inspection_->has_failed() && (search_.needs_findings() || guards().enforces())) {
    decision_.guards.effect = GuardEffect::kUnavailable;
    refuse(policy::guard_unavailable());
  }
  return std::nullopt;
}

config::Guards Exchange::guards() const { return rule_ != nullptr ? rule_->adjust(config().guards) : config().guards; }

const std::string& Exchange::stored_response() const {
  return match_.id.empty() ? payload_->view().earlier_response : match_.id;
}

bool Exchange::changes_content() const {
  return !config().shadow && ((inspection_ && inspection_->is_awaited()) || (rule_ != nullptr && rule_->sets_prompt()));
}

void Exchange::edit_content() {
  stage_ = Stage::kNeedsModel;
  if (!changes_content()) return;
  if (inspection_ && inspection_->is_awaited() && guards().enforces()) {
    auto verdict = inspection_->judge(guards(), *payload_, config().limits,
                                      router_.placeholders_after(decision_.tenant, stored_response()));
    decision_.guards = std::move(verdict.record);
    if (verdict.refusal) return refuse(*verdict.refusal);
    if (verdict.payload) payload_ = std::move(verdict.payload);
    originals_ = std::move(verdict.originals);
  }
  if (rule_ != nullptr && rule_->sets_prompt() && match_.route->takes_switch) {
    payload_ = payload_->with_system_prompt(
        rule_->prompt.name.empty() ? rule_->system_prompt : canaries_->prompt_text(rule_->prompt.name, decision_));
    if (const auto error = payload_->read(config().limits)) refuse(*error);
  }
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
  Itinerary::Wish wish{.model = view.model,
                       .needs = {view.prompt_tokens + (view.output_limit != SIZE_MAX ? view.output_limit : 0),
                                 view.has_tools, view.has_media},
                       .names_stored_response = !stored_response().empty()};
  if (wish.names_stored_response) wish.owner = router_.owner_of(decision_, stored_response(), catalog());
  if (wish.names_stored_response && !wish.owner && !admission_->owns_response(stored_response())) {
    return refuse(
        {Fault::kNotFound, "there is no such response", "", "use the id of one that this key's tenant has stored"});
  }
  if (config().mimics_vsr && wish.model == "MoM") wish.model.clear();
  wish.preferred = deliberation_->bound_model();
  if (rule_ != nullptr && !rule_->model.name.empty() && !config().shadow) {
    if (rule_->forces_model) wish.model = rule_->model.name;
    if (wish.preferred.empty()) wish.preferred = rule_->model.name;
    wish.may_fall_back = !rule_->forces_model;
  }
  auto itinerary = Itinerary::plan(catalog(), std::move(wish));
  if (!itinerary) return refuse(itinerary.error());
  itinerary_ = std::make_unique<Itinerary>(std::move(*itinerary));
  stage_ = Stage::kNeedsChoice;
}

// Runs again for a fallback model, whose family may differ.
std::optional<Instant> Exchange::choose_reasoning(Instant now) {
  const config::ReasoningMode mode =
      rule_ != nullptr ? rule_->mode.value_or(config().reasoning.mode) : config().reasoning.mode;
  const Deliberation::Terms terms{
      config(),        mode,           itinerary_->model(),
      arrival_.random, is_rehearsal(), is_rehearsal() ? arrival_.rehearsal->price : std::nullopt};
  if (const auto until = deliberation_->decide(terms, *payload_, now, arrival_.wake, decision_)) return until;
  decision_.model = itinerary_->model().name();
  decision_.fell_back = itinerary_->has_fallen_back();
  watch_guards();
  stage_ = Stage::kNeedsReplica;
  return std::nullopt;
}

// Guards that only flag get the encoder once routing has no more need of it.
void Exchange::watch_guards() {
  if (inspection_ && !inspection_->is_awaited()) inspection_->watch(guards(), account_);
  inspection_.reset();
}

// The prompt is hashed as the replica will get it, under all else that keeps caches apart.
schedule::Demand Exchange::make_demand() {
  const fleet::Model& model = itinerary_->model();
  const api::View& view = payload_->view();
  schedule::Demand demand = itinerary_->demand(config().retries.attempts);
  const uint64_t owner =
      hash64(separation_.salt.empty() ? payload_->root()["cache_salt"].raw() : separation_.salt, hash64(model.name()));
  api::Prefix prefix = api::read_prefix(*match_.route, payload_->root(),
                                        model.family.flips_head ? hash64(decision_.reasoning, owner) : owner);
  const std::string_view session = session_of(arrival_.head, payload_->root());
  demand.tenant = decision_.tenant;
  demand.prompt_tokens =
      std::max<size_t>(prefix.blocks.empty() ? 1 : prefix.blocks.back().end,
                       prefix.blocks.size() % api::Prefix::kMostBlocks == 0 ? view.prompt_tokens : 0);
  demand.blocks = std::move(prefix.blocks);
  demand.opening = prefix.opening;
  demand.head = prefix.head;
  demand.session = session.empty() ? 0 : hash64(session, owner);
  demand.adapter = model.facts.parent.empty() ? 0 : hash64(model.name());
  demand.is_later_turn = prefix.is_later_turn;
  demand.streams = view.streams && arrival_.sees_reply_body;
  demand.thinks = decision_.shadow ? model.family.thinks_by_default : decision_.thinks;
  demand.output_limit = match_.route->api == api::Api::kOther ? 1 : view.output_limit;
  demand.is_rehearsal = is_rehearsal();
  demand.weight = admission_->weight();
  if (arrival_.is_offered)
    std::erase_if(demand.candidates, [&](ReplicaId id) { return !arrival_.is_offered(catalog().replicas().at(id)); });
  if (!decision_.shadow) canaries_->steer(demand, model, decision_);
  return demand;
}

std::optional<Step> Exchange::find_replica(Instant now) {
  if (!lease_)
    lease_ = std::make_unique<schedule::Lease>(router_.dispatcher, make_demand(), decision_.attempts == 0,
                                               arrival_.wake, now);
  Wait wait;
  const schedule::Placement placement = lease_->check(now, wait.until);
  if (placement.state == State::kQueued) return wait;
  if (placement.state == State::kPlaced) {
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
  itinerary_->mark_tried(replica_);
  if (decision_.attempts > 0) decision_.tried.push_back(decision_.replica);
  decision_.replica = snapshot_->catalog.replicas().at(replica_).name;
  decision_.picked_by = schedule::kReasonNames[static_cast<size_t>(placement.reason)];
  decision_.predicted_tokens = placement.prompt_tokens;
  decision_.predicted_cached = placement.cached_tokens;
  decision_.held += placement.held;
  if (decision_.attempts++ > 0) router_.statistics.count_retry(retry_cause_);
}

Send Exchange::prepare_attempt(const schedule::Placement& placement) {
  note_placement(placement);
  const fleet::Model& model = itinerary_->model();
  Send send{&snapshot_->catalog.replicas().at(replica_),
            headers_for_replica(arrival_.head, decision_, is_preflight() ? "" : model.api_key,
                                !config().tenancy.tenants.empty()),
            payload_->edited(
                {model.name(), deliberation_->edit(), asks_for_usage(), model.is_hosted ? Separation() : separation_}),
            model.name()};
  const bool can_tokenize = (match_.route->api == api::Api::kChat || match_.route->api == api::Api::kCompletions) &&
                            !payload_->view().has_media;
  if (can_tokenize && placement.visit != 0 && payload_->size() < kMiB && router_.monitor != nullptr &&
      router_.monitor->wants_witness(replica_)) {
    router_.monitor->take_witness(
        {replica_, placement.visit, model.facts.parent.empty() ? "" : model.name(), join(send.body, "")});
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
    if (other.url.prefix == catalog().replicas().at(replica_).url.prefix) replicas.push_back(&other);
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
  const bool is_known = std::ranges::count(latest->config.tenancy.names(), decision_.tenant_name) > 0;
  return is_known && std::ranges::any_of(latest->catalog_for(decision_.tenant).replicas(), [&](const auto& entry) {
           return !catalog().replicas().contains(entry.first);
         });
}

// No replica of the model can take the request.
void Exchange::move_on(State why) {
  if (itinerary_->move_to_next_model()) {
    stage_ = Stage::kNeedsChoice;
  } else if (why == State::kNoReplica && has_new_replicas()) {
    itinerary_.reset();
    if (!first_snapshot_) first_snapshot_ = snapshot_;
    snapshot_ = router_.snapshot();
    stage_ = Stage::kNeedsModel;
  } else if (decision_.attempts > 0) {
    stage_ = Stage::kAnswered;  // With what the last attempt gave.
  } else {
    refuse(no_capacity(itinerary_->model(), why));
  }
}

}  // namespace reckon::router
