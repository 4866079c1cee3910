// A request's way in: route, read, screen, guard, choose the model, encode, decide, queue and pick, edit, send.
#include "router/exchange.h"

#include "base/text.h"
#include "policy/reasoning.h"
#include "router/headers.h"

namespace reckon::router {
namespace {

using State = schedule::Placement::State;

constexpr size_t kBytesPerToken = 4;

Error no_capacity(const fleet::Model& model, State why) {
  const std::string what = "no replica can serve " + quote(model.name());
  if (why == State::kNoReplica)
    return {Fault::kNoCapacity, what, "all are down", "start one; Reckon's log says what each answered"};
  if (why == State::kQueueFull)
    return {Fault::kNoCapacity, what, "the queue is full", "add replicas, or raise scheduling.queue"};
  return {Fault::kNoCapacity, what, "none had room in time", "add replicas, or raise scheduling.queue_wait"};
}

}  // namespace

Exchange::Exchange(Router& router, Arrival arrival)
    : router_(router),
      arrival_(std::move(arrival)),
      snapshot_(router.snapshot()),
      account_(std::make_shared<Account>(router)),
      decision_{.time = arrival_.wall_time, .request_id = request_id(arrival_.head, arrival_.random)} {}

void Exchange::read(std::string body) {
  auto match = api::match_route(arrival_.head.method, arrival_.head.target);
  if (!match) return refuse(match.error());
  match_ = std::move(*match);
  const api::Route& route = *match_.route;
  decision_.route = route.name;

  payload_ = std::make_shared<Payload>(route, arrival_.head.get("content-type"), std::move(body));
  if (const auto error = payload_->read(snapshot_->config.limits)) return refuse(*error);
  start_guards();
  if (!snapshot_->config.reads_subject() || (!route.takes_switch && route.api != api::Api::kCompletions)) return;
  if (const std::string question = payload_->view().question(); !question.empty()) {
    inquiry_ = std::make_unique<Inquiry>(snapshot_->models.classifier, decision_.tenant, question);
    account_->start_signals(*snapshot_, decision_.tenant, question);
  }
}

Step Exchange::advance(Instant now) {
  for (;;) {
    switch (stage_) {
      case Stage::kNeedsGuards:
        if (const auto until = await_guards(now)) return Wait{*until};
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

const std::string& Exchange::stored_response() const {
  return match_.id.empty() ? payload_->view().earlier_response : match_.id;
}

void Exchange::start_guards() {
  const config::Guards& guards = snapshot_->config.guards;
  if (guards.strongest() == config::Action::kOff) return;
  const bool enforces = guards.strongest() > config::Action::kFlag;
  inspection_ = std::make_unique<Inspection>(*snapshot_, guards, decision_.tenant, *payload_, arrival_.now, enforces);
  if (!enforces) return;
  const auto key = router_.response_originals.key(decision_.tenant, stored_response());
  const auto earlier = stored_response().empty() ? nullptr : router_.response_originals.find(key).value_or(nullptr);
  // A stored conversation whose placeholders are forgotten must not have their numbers given out again.
  const size_t first_number = !earlier && !stored_response().empty() ? 1000 + hash64(stored_response()) % 900'000 : 1;
  inspection_->enforce(payload_, policy::Placeholders(earlier.get(), first_number), arrival_.wake);
}

std::optional<Instant> Exchange::await_guards(Instant now) {
  if (inspection_ && inspection_->is_awaited()) {
    auto state = inspection_->check(now);
    if (const auto* until = std::get_if<Instant>(&state)) return *until;
    inspection_.reset();
    auto& verdict = std::get<Inspection::Verdict>(state);
    decision_.guards = std::move(verdict.record);
    if (verdict.refusal) {
      refuse(*verdict.refusal);
      return std::nullopt;
    }
    if (verdict.payload) payload_ = std::move(verdict.payload);
    if (verdict.originals && !verdict.originals->empty()) originals_ = std::move(verdict.originals);
  }
  stage_ = Stage::kNeedsModel;
  return std::nullopt;
}

// Guards that only flag get the encoder once routing has no more need of it.
void Exchange::watch_guards() {
  if (inspection_ && !inspection_->is_awaited()) std::exchange(inspection_, nullptr)->watch(account_);
}

void Exchange::choose_model() {
  if (match_.route->api == api::Api::kModels) {
    auto answer = models_answer(snapshot_->catalog, match_.id);
    if (!answer) return refuse(answer.error());
    answer_ = std::move(*answer);
    decision_.outcome = Outcome::kAnswered;
    stage_ = Stage::kAnswered;
    return;
  }
  const std::string& stored = stored_response();
  Itinerary::Wish wish{payload_->view().model, !stored.empty()};
  if (!stored.empty()) wish.owner = router_.response_owners.find(router_.response_owners.key(decision_.tenant, stored));
  auto itinerary = Itinerary::plan(snapshot_->catalog, std::move(wish));
  if (!itinerary) return refuse(itinerary.error());
  itinerary_ = std::make_unique<Itinerary>(std::move(*itinerary));
  stage_ = Stage::kNeedsChoice;
}

// Runs again for a fallback model, whose family may differ. Returns a time while it waits for the encoder.
std::optional<Instant> Exchange::choose_reasoning(Instant now) {
  const config::Reasoning& settings = snapshot_->config.reasoning;
  const config::Family& family = itinerary_->model().family;
  const api::View& view = payload_->view();
  std::optional<policy::Choice> choice = policy::choose_without_subject(settings, *match_.route, view, family);
  if (inquiry_) {
    if (!choice) inquiry_->ask_encoder(now + snapshot_->config.encoder_deadline, arrival_.wake);
    if (const auto until = inquiry_->check(now)) return until;
    if (!choice) choice = policy::choose_by_subject(settings, inquiry_->subject());
    decision_.category = inquiry_->subject().name;
    decision_.confidence = inquiry_->subject().confidence;
    decision_.read_by = inquiry_->read_by();
  }
  const auto [thinks, why] = choice.value_or(policy::Choice{{}, Why::kNoText});
  switch_ = nullptr;
  decision_.reasoning = view.client_reasoning.value_or("");
  if (thinks) {
    switch_ = *thinks ? &family.on : &family.off;
    decision_.reasoning = *thinks ? "on" : "off";
    if (!switch_->effort.empty()) decision_.reasoning = switch_->effort;
  }
  decision_.why = why;
  decision_.model = itinerary_->model().name();
  decision_.fell_back = itinerary_->has_fallen_back();
  watch_guards();
  stage_ = Stage::kNeedsReplica;
  return std::nullopt;
}

std::optional<Step> Exchange::find_replica(Instant now) {
  if (!lease_) {
    schedule::Demand demand = itinerary_->demand(snapshot_->config.retries.attempts);
    demand.tenant = decision_.tenant;
    demand.prompt_tokens = payload_->size() / kBytesPerToken;
    lease_ = std::make_unique<schedule::Lease>(router_.dispatcher, std::move(demand), decision_.attempts == 0,
                                               arrival_.wake, now);
  }
  Wait wait;
  const schedule::Placement placement = lease_->check(now, wait.until);
  if (placement.state == State::kQueued) return wait;
  if (placement.state == State::kPlaced) return prepare_attempt(placement.replica);
  lease_.reset();
  move_on(placement.state);
  return std::nullopt;
}

Send Exchange::prepare_attempt(ReplicaId replica) {
  const fleet::Model& model = itinerary_->model();
  const fleet::Replica& chosen = snapshot_->catalog.replicas().at(replica);
  replica_ = replica;
  itinerary_->mark_tried(replica);
  decision_.replica = chosen.name;
  if (decision_.attempts++ > 0) router_.statistics.count_retry(retry_cause_);
  return {&chosen, headers_for_replica(arrival_.head, decision_.request_id, model.api_key),
          payload_->edited({model.name(), switch_, asks_for_usage()})};
}

bool Exchange::asks_for_usage() const {
  return payload_->view().can_ask_for_usage &&
         snapshot_->config.ask_for_usage.value_or(snapshot_->config.reads_subject());
}

// Whether a reload has brought replicas that this request's snapshot lacks, perhaps in place of its own.
bool Exchange::has_new_replicas() const {
  const auto latest = router_.snapshot();
  return std::ranges::any_of(latest->catalog.replicas(),
                             [&](const auto& entry) { return !snapshot_->catalog.replicas().contains(entry.first); });
}

// No replica of the model can take the request.
void Exchange::move_on(State why) {
  if (itinerary_->move_to_next_model()) {
    stage_ = Stage::kNeedsChoice;
  } else if (why == State::kNoReplica && has_new_replicas()) {
    itinerary_.reset();
    snapshot_ = router_.snapshot();
    stage_ = Stage::kNeedsModel;
  } else if (decision_.attempts > 0) {
    stage_ = Stage::kAnswered;  // With what the last attempt gave.
  } else {
    refuse(no_capacity(itinerary_->model(), why));
  }
}

}  // namespace reckon::router
