#include "reasoning/decider.h"

#include <cmath>

#include "api/reasoning_fields.h"
#include "base/text.h"

namespace reckon::reasoning {
namespace {

using config::ReasoningMode;

// An answer without its thinking, for replicas that report only the total.
constexpr float kUsualAnswerTokens = 250;

bool is_held_out(const ReasoningDecider::Terms& terms) {
  return Random(terms.random).unit() < terms.config.reasoning.holdout;
}

// What was chosen for one of these reasons is still measured by the loop.
bool is_open_to_loop(Why why) {
  return why == Why::kTools || why == Why::kToolLoop || why == Why::kFollowUp || why == Why::kOutputLimit;
}

Why why_of(const Plan& plan) {
  if (plan.action == Plan::Action::kDraft) return Why::kDraft;
  if (plan.reason == Plan::Reason::kWarmingUp) return Why::kWarmingUp;
  if (plan.reason == Plan::Reason::kNewWording) return Why::kNewWording;
  return plan.reason == Plan::Reason::kKeepsCache ? Why::kKeepsCache : Why::kMaxLoss;
}

}  // namespace

double price_factor_at_saturation(const config::Reasoning& settings, config::Priority priority) {
  constexpr double kFactorForLow = 4;
  if (priority == config::Priority::kHigh) return 1;
  return settings.saturation_factor * (priority == config::Priority::kLow ? kFactorForLow : 1);
}

ReasoningDecider::ReasoningDecider(Memory& memory, const config::Config& config,
                                   const std::shared_ptr<classify::Classifier>& classifier, SaltedTenant owner,
                                   const api::RequestBody& body)
    : memory_(memory), owner_(owner), output_limit_(body.view().output_limit) {
  if (!config.reads_subject()) return;
  conversation_ = api::read_conversation(body.view());
  if (!conversation_.question.empty())
    classification_ = std::make_unique<classify::PendingClassification>(classifier, owner, conversation_.question);
  auto& earlier_decisions = memory.decisions;
  if (const std::string& stored = body.view().earlier_response; !stored.empty()) {
    earlier_ = earlier_decisions.find(earlier_decisions.key(SaltedTenant(owner.tenant), stored));
  } else if (conversation_.goes_on || conversation_.earlier_key) {
    earlier_ = earlier_decisions.find(key_of(conversation_.goes_on ? conversation_.key : *conversation_.earlier_key));
  }
}

std::string_view ReasoningDecider::bound_model() const {
  return earlier_ && conversation_.goes_on ? std::string_view(earlier_->model) : "";
}

void ReasoningDecider::set_price(const Terms& terms, Decision& decision) {
  const config::Reasoning& settings = terms.config.reasoning;
  const ThinkingCostStats::Key key{owner_.tenant, terms.model.name()};
  cost_factor_ = memory_.costs.cost_factor(key);
  price_ = terms.price.value_or(settings.price);
  if (settings.share && !terms.price)
    price_ = memory_.costs.price_for_share(key, classification_->reading().prediction.score() / cost_factor_,
                                           *settings.share, settings.price);
  decision.price_factor =
      static_cast<float>(std::lerp(1.0, price_factor_at_saturation(settings, terms.priority), terms.saturation));
  *price_ *= decision.price_factor;
}

std::optional<Instant> ReasoningDecider::decide(const Terms& terms, const api::RequestBody& body, Instant now,
                                                const std::function<void()>& wake, Decision& decision) {
  const config::Family& family = terms.model.family;
  if (in_loop_ && in_loop_->model() == terms.model.name()) return std::nullopt;
  in_loop_.reset();
  std::optional<std::string> clients_choice = body.view().client_reasoning;
  if (!clients_choice && body.route().takes_switch && terms.mode != ReasoningMode::kPassthrough)
    clients_choice = api::read_marked_reasoning(body.view(), family);
  const bool is_left_to_loop = body.view().leaves_reasoning_open && terms.config.reasoning.max_loss &&
                               terms.mode == ReasoningMode::kAuto && terms.model.compares &&
                               !api::read_marked_reasoning(body.view(), family);
  ChoiceInputs inputs{.settings = terms.config.reasoning,
                      .mode = terms.mode,
                      .route = body.route(),
                      .view = body.view(),
                      .family = family,
                      .earlier = {},
                      .goes_on = conversation_.goes_on,
                      .is_clients_choice = clients_choice && !is_left_to_loop,
                      .is_chore = conversation_.is_chore};
  if (earlier_ && earlier_->model == terms.model.name() && earlier_->choice.level < family.levels.size())
    inputs.earlier = earlier_->choice;
  std::optional<Choice> choice = choose_without_reading(inputs);
  if (classification_) {
    if (!choice && !price_) set_price(terms, decision);
    if (!choice)
      classification_->ask_encoder(terms.mode == ReasoningMode::kAuto ? *price_ * cost_factor_ : 0,
                                   now + terms.config.encoder_deadline, wake);
    if (const auto until = classification_->check(now)) return until;
    classify::Reading reading = classification_->reading();
    reading.prediction.tokens *= memory_.costs.cost_factor({owner_.tenant, terms.model.name()});
    const bool has_loop =
        terms.config.reasoning.max_loss && terms.mode == ReasoningMode::kAuto &&
        (choice ? is_open_to_loop(choice->why) : !is_by_table(inputs.settings, terms.mode, reading.subject));
    if (has_loop) choice = choose_in_loop(terms, inputs, choice, decision);
    if (!choice) choice = choose_by_reading(inputs, reading, *price_);
    classification_->describe(decision);
    decision.gain = reading.prediction.gain;
    decision.cost = reading.prediction.tokens;
    decision.price = has_loop ? 0 : static_cast<float>(price_.value_or(0));
  }
  settle(terms, choice.value_or(Choice{{}, Why::kNoText}), body.view(), clients_choice, decision);
  return std::nullopt;
}

// `settled` is what choose_without_reading() gave.
Choice ReasoningDecider::choose_in_loop(const Terms& terms, const ChoiceInputs& inputs,
                                        const std::optional<Choice>& settled, Decision& decision) {
  const api::View& view = inputs.view;
  const bool is_fixed = settled && (settled->level || view.in_tool_loop);
  const Choice otherwise = settled.value_or(Choice{{}, Why::kNotCompared});
  // After a fallback, the question's text has gone.
  if (!terms.model.compares || !view.is_repeatable || view.has_media || conversation_.question.empty())
    return otherwise;
  if (!earlier_ && !is_fixed && is_held_out(terms)) return {{}, Why::kHeldOut};

  LoopTerms allowed = terms_of(terms.config, terms.model);
  allowed.switch_cost = inputs.family.flips_head ? static_cast<double>(view.prompt_tokens) : 0;
  allowed.thought_before = inputs.earlier && inputs.earlier->level > 0;
  allowed.may_draft = allowed.may_draft && !view.may_search;
  allowed.is_limited = otherwise.why == Why::kOutputLimit;
  if (terms.priority == config::Priority::kLow) allowed.risk_discount = decision.price_factor;
  if (is_fixed) allowed.fixed = settled->level ? *settled->level > 0 : allowed.thinks_by_default;
  const WordKey key = WordKey::of(terms.config, terms.overrides, decision.tenant_name);
  const SharedLoop::Identity identity{owner_.tenant, decision.tenant_name, terms.model.name(), key.check};
  std::shared_ptr<SharedLoop> loop =
      terms.is_dry_run ? memory_.loops.find(identity) : memory_.loops.find_or_add(identity, decision.time);
  if (terms.is_dry_run)
    loop = loop ? std::make_shared<SharedLoop>(identity, *loop->copy()) : std::make_shared<SharedLoop>(identity);
  if (!loop) return otherwise;

  PromptFeatures prompt = PromptFeatures::of(classify::excerpt(conversation_.question), classification_->reading(),
                                             view.prompt_tokens, view.has_tools, key.key);
  const Plan plan = loop->plan(prompt, allowed, decision.time);
  in_loop_ = std::make_unique<LoopRequest>(std::move(loop), std::move(prompt), allowed, plan);
  decision.risk = static_cast<float>(plan.risk);
  if (is_fixed) return *settled;
  return {in_loop_->plans_to_think() ? thinking_level(inputs.family) : 0, why_of(plan)};
}

bool ReasoningDecider::accepts_draft(const api::ReplyContent* draft, const config::Family& family, Decision& decision) {
  in_loop_->judge_draft(draft);
  decision.risk = static_cast<float>(in_loop_->plan().risk);
  if (!in_loop_->plans_to_think()) return true;
  apply({thinking_level(family), Why::kDraftRejected}, family, std::nullopt, decision);
  memory_.decisions.put(key_of(conversation_.key), outcome_);
  return false;
}

void ReasoningDecider::apply(const Choice& choice, const config::Family& family,
                             const std::optional<std::string>& clients_choice, Decision& decision) {
  decision.why = choice.why;
  decision.reasoning = choice.level ? family.label(*choice.level) : clients_choice.value_or("");
  decision.thinks = choice.level ? *choice.level > 0 : family.has_switch() && family.thinks_by_default;
  if (!choice.level && clients_choice) decision.thinks = clients_choice != "off";
  decision.saved_estimate = 0;
  if (choice.level == 0 && family.thinks_by_default) decision.saved_estimate = decision.cost;
  if (choice.level > 0 && !family.thinks_by_default) decision.saved_estimate = -decision.cost;

  label_ = decision.reasoning;
  thinks_ = decision.thinks;
  edit_ = {};
  if (!decision.shadow) edit_.level = choice.level;
  if (in_loop_ && edit_.level > 0) edit_.budget = in_loop_->plan().budget;
  outcome_.choice = choice;
}

void ReasoningDecider::settle(const Terms& terms, Choice choice, const api::View& view,
                              const std::optional<std::string>& clients_choice, Decision& decision) {
  decision.is_compared =
      choice.why == Why::kHeldOut || (choice.level && choice.why != Why::kConfigured &&
                                      choice.why != Why::kOutputLimit && choice.why != Why::kSampling);
  // A conversation is held out from its first turn or not at all.
  if (decision.is_compared && !earlier_ && is_held_out(terms)) choice = {{}, Why::kHeldOut};
  outcome_ = {terms.model.name(), choice, identity()};
  apply(choice, terms.model.family, clients_choice, decision);
  const config::Reasoning& settings = terms.config.reasoning;
  if (edit_.level > 0 && classification_ && terms.model.sets_budget && terms.mode == ReasoningMode::kAuto &&
      !settings.max_loss)
    edit_.budget = thinking_budget(view, {decision.gain, decision.cost}, price_.value_or(settings.price));
  if (classification_ && !terms.is_dry_run) memory_.decisions.put(key_of(conversation_.key), outcome_);
  if (settings.max_loss && !terms.is_dry_run)
    memory_.grades.put(memory_.grades.key(SaltedTenant(owner_.tenant), decision.request_id),
                       in_loop_ ? in_loop_->grade() : nullptr);
  std::string().swap(conversation_.question);
}

void ReasoningDecider::remember_response(std::string_view id) const {
  memory_.decisions.put(memory_.decisions.key(SaltedTenant(owner_.tenant), id), outcome_);
}

// Thinking could have taken only what the answer left of the output limit, and cannot have cost more than was written.
void ReasoningDecider::limit_estimate(Decision& decision) const {
  if (decision.cache.served) return;
  const CallRecord& call = decision.call();
  const auto limit = static_cast<float>(output_limit_);
  const auto written = static_cast<float>(call.usage.output.value_or(0));
  if (decision.shadow) {
    decision.saved_estimate = std::clamp(decision.saved_estimate, -limit, call.usage.output ? written : limit);
  } else {
    decision.saved_estimate =
        std::clamp(decision.saved_estimate, call.usage.output ? -written : -limit, std::max(limit - written, 0.0F));
  }
}

// A lower tier would teach a cost that is too small, and so would a budget, but for the loop's, which few reach.
void ReasoningDecider::learn(const Decision& decision) const {
  const bool thought_freely = decision.thinks && (edit_.budget == 0 || in_loop_) &&
                              (decision.reasoning == "on" || decision.reasoning == "high");
  if (!thought_freely || decision.shadow || decision.cost == 0 || !decision.call().usage.output ||
      decision.outcome != Outcome::kAnswered)
    return;
  const int64_t reported = decision.call().usage.reasoning.value_or(0);
  const float actual = reported > 0 ? static_cast<float>(reported)
                                    : static_cast<float>(*decision.call().usage.output) - kUsualAnswerTokens;
  memory_.costs.learn_cost({owner_.tenant, decision.model}, decision.cost, actual);
}

}  // namespace reckon::reasoning
