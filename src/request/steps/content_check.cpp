#include "request/steps/content_check.h"

#include "request/steps/read.h"

namespace reckon::request {

ContentCheck::~ContentCheck() {
  if (!guard_check_ || guard_check_->is_awaited()) return;
  guard_check_->run_in_background(
      settings(), [recorder = request_.recorder](GuardRecord found) { recorder->take_guards(std::move(found)); });
}

config::Guards ContentCheck::settings() const {
  return request_.rule != nullptr ? request_.rule->adjust(request_.config().guards) : request_.config().guards;
}

std::optional<Answer> ContentCheck::start() {
  const config::Config& config = request_.config();
  const classify::PendingClassification* subject = request_.reasoning->classification();
  matcher_ = rules::RuleMatcher(config.rules,
                                {request_.body->view(), request_.reasoning->conversation().question,
                                 subject != nullptr ? subject->reading().language : "", request_.decision.tenant_name,
                                 [this](std::string_view name) { return request_.head().get(name); }});
  if (config.guards.strongest() == config::Action::kOff && !matcher_.may_guard()) return std::nullopt;

  const bool waits =
      request_.is_dry_run() || (!config.shadow && (matcher_.needs_findings() || matcher_.may_enforce(config.guards)));
  const analysis::Models& models = request_.snapshot->models;
  guard_check_ = std::make_unique<guards::GuardCheck>(config, models.classifier, models.scans, request_.owner,
                                                      *request_.body, request_.arrived, waits ? wake_ : nullptr);
  if (!request_.body_claim->resize(request_.body->held_bytes() + guard_check_->held_bytes()))
    return request_.refuse(net::memory_is_full());
  if (const auto error = guard_check_->refusal()) return request_.refuse(*error);
  return std::nullopt;
}

net::Task<std::optional<Answer>> ContentCheck::match_rule() {
  const Executor& executor = request_.executor;
  Decision& decision = request_.decision;
  classify::PendingClassification* subject = matcher_.needs_subject() ? request_.reasoning->classification() : nullptr;
  if (subject != nullptr) subject->ask_encoder(0, executor.now() + request_.config().encoder_deadline, wake_);
  for (;;) {
    if (request_.is_cancelled()) co_return request_.refuse(client_left());
    std::optional<Instant> until = subject != nullptr ? subject->check(executor.now()) : std::nullopt;
    if (!until && awaits_guards()) until = guard_check_->wait(executor.now());
    if (!until) break;
    co_await wakeup_.wait(*until, request_.cancellation.get_token());
  }
  if (subject != nullptr) subject->describe(decision);

  request_.rule = matcher_.finish(
      decision.category,
      awaits_guards() ? guard_check_->findings(request_.config().guards.at_least_flagging()) : GuardRecord());
  if (request_.rule != nullptr) decision.rule = request_.rule->name;
  if (!awaits_guards()) co_return std::nullopt;
  decision.guards = guard_check_->findings(settings());
  if (!guard_check_->has_failed() || (!matcher_.needs_findings() && !settings().enforces())) co_return std::nullopt;
  decision.guards.effect = GuardEffect::kUnavailable;
  co_return request_.refuse(guards::guard_unavailable());
}

net::Task<std::optional<Answer>> ContentCheck::edit_body() {
  const bool sets_prompt = request_.rule != nullptr && request_.rule->sets_prompt() && request_.route().takes_switch;
  std::optional<Answer> refusal;
  if (request_.config().shadow || (!awaits_guards() && !sets_prompt)) co_return refusal;
  const std::function<void()> edit = [&] {
    if (awaits_guards() && settings().enforces()) refusal = apply_guards();
    if (!refusal && sets_prompt) refusal = add_system_prompt();
  };
  co_await run_by_size(request_, request_.body->size(), edit);
  co_return refusal;
}

std::optional<Answer> ContentCheck::apply_guards() {
  auto verdict =
      guard_check_->apply(settings(), *request_.body, request_.config().limits,
                          request_.router.placeholders_after(request_.decision.tenant, request_.stored_response()));
  request_.decision.guards = std::move(verdict.record);
  if (verdict.refusal) return request_.refuse(*verdict.refusal);
  if (verdict.body) request_.body = std::move(verdict.body);
  request_.masked = std::move(verdict.masked);
  return std::nullopt;
}

std::optional<Answer> ContentCheck::add_system_prompt() {
  const config::Rule& rule = *request_.rule;
  request_.body = request_.body->with_system_prompt(
      rule.prompt.name.empty() ? rule.system_prompt
                               : request_.rollouts->prompt_text(rule.prompt.name, request_.decision));
  if (const auto error = request_.body->parse(request_.config().limits)) return request_.refuse(*error);
  return std::nullopt;
}

}  // namespace reckon::request
