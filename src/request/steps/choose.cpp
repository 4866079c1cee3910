#include "request/steps/choose.h"

namespace reckon::request {
namespace {

// SGLang applies the adapter that `lora_path` names, whatever `model` says.
Result<std::string> wanted_model(const Request& request, const fleet::Catalog& catalog) {
  const api::View& view = request.body->view();
  for (const std::string& name : view.adapters) {
    if (request.admission->is_bound_to_models() && catalog.find(name) == nullptr) return unknown_model(catalog, name);
  }
  const fleet::Model* adapter = view.adapters.size() == 1 ? catalog.find(view.adapters[0]) : nullptr;
  const fleet::Model* named = catalog.find(view.model);
  const bool applies = adapter != nullptr && adapter->is_adapter() && !adapter->replicas.empty() &&
                       adapter->dialect_of(adapter->replicas[0]).server.names_adapters_with_base &&
                       (named == nullptr || named->name() == adapter->facts.parent);
  if (applies) return adapter->name();
  const bool is_left_to_reckon = view.model.empty() || view.model == config::kAutoModel;
  const fleet::Model* aliased = named != nullptr || is_left_to_reckon ? nullptr : catalog.find_by_alias(view.model);
  return aliased != nullptr ? aliased->name() : view.model;
}

// Measuring it takes the scheduler's lock, so it is 0 unless the price of thinking depends on it.
double saturation_of(const Request& request, const CallSpec& spec) {
  double saturation = 0;
  if (reasoning::price_factor_at_saturation(spec.snapshot->config.reasoning, request.priority) == 1) return saturation;
  request.router.dispatcher.with([&](schedule::Scheduler& scheduler) {
    // Low priority waits long before all replicas are saturated, since some are kept from it.
    const fleet::Model& model = spec.plan.model();
    const bool would_wait =
        request.priority == config::Priority::kLow && scheduler.queued(hash64(model.name()), request.priority) > 0;
    saturation = would_wait ? 1 : scheduler.saturation(model.replicas, request.executor.now());
  });
  return saturation;
}

}  // namespace

Answer list_models(Request& request) {
  Result<Answer> answer = models_answer(request.catalog_in(*request.snapshot), request.match.id);
  if (!answer) return request.refuse(answer.error());
  request.decision.outcome = Outcome::kAnswered;
  return std::move(*answer);
}

Result<CallSpec> choose_model(const Request& request, const std::shared_ptr<const Snapshot>& snapshot) {
  const fleet::Catalog& catalog = request.catalog_in(*snapshot);
  const api::View& view = request.body->view();
  Result<std::string> wanted = wanted_model(request, catalog);
  if (!wanted) return wanted.error();
  FailoverPlan::Target target{.model = std::move(*wanted),
                              .needs = {view.prompt_tokens + (view.output_limit != SIZE_MAX ? view.output_limit : 0),
                                        view.has_tools, view.has_media}};
  if (const std::string& stored = request.stored_response(); !stored.empty()) {
    target.names_stored_response = true;
    target.owner = request.router.owner_of(request.decision, stored, catalog);
    if (!target.owner && !request.admission->owns_response(stored)) return no_such_response();
  }
  if (request.config().mimics_vsr && target.model == "MoM") target.model.clear();
  target.preferred = request.reasoning->bound_model();
  // Fetching or cancelling a stored response sends no prompt, so no rule's model applies.
  const config::Rule* rule = request.rule;
  if (rule != nullptr && !rule->model.name.empty() && !request.config().shadow && request.match.id.empty()) {
    if (rule->forces_model) target.model = rule->model.name;
    if (target.preferred.empty()) target.preferred = rule->model.name;
    target.is_forced = rule->forces_model;
  }
  Result<FailoverPlan> plan = FailoverPlan::make(catalog, std::move(target));
  if (!plan) return plan.error();
  return CallSpec{snapshot, std::move(*plan)};
}

net::Task<> decide_reasoning(Request& request, const CallSpec& spec, Wakeup& wakeup) {
  const config::Config& config = spec.snapshot->config;
  const config::ReasoningMode mode =
      request.rule != nullptr ? request.rule->mode.value_or(config.reasoning.mode) : config.reasoning.mode;
  const reasoning::ReasoningDecider::Terms terms{config,
                                                 mode,
                                                 spec.plan.model(),
                                                 request.router.overrides,
                                                 request.arrival.random,
                                                 request.is_dry_run(),
                                                 request.is_dry_run() ? request.arrival.dry_run->price : std::nullopt,
                                                 saturation_of(request, spec),
                                                 request.priority};
  const std::function<void()> wake = wakeup.waker();
  while (const auto until =
             request.reasoning->decide(terms, *request.body, request.executor.now(), wake, request.decision)) {
    co_await wakeup.wait(*until, request.cancellation.get_token());
    if (request.is_cancelled()) co_return;
  }
  request.decision.model = spec.plan.model().name();
}

}  // namespace reckon::request
