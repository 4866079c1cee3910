#include "router/deliberation.h"

#include "api/reasoning_fields.h"
#include "base/text.h"

namespace reckon::router {
namespace {

using config::ReasoningMode;

// An answer without its thinking, for replicas that report only the total.
constexpr float kUsualAnswerTokens = 250;

}  // namespace

Deliberation::Deliberation(Router& router, const Snapshot& snapshot, SaltedTenant owner, const Payload& payload)
    : router_(router), owner_(owner) {
  if (!snapshot.config.reads_subject()) return;
  conversation_ = api::read_conversation(payload.view());
  if (!conversation_.question.empty())
    inquiry_ = std::make_unique<Inquiry>(snapshot.models.classifier, owner, conversation_.question);
  auto& precedents = router.precedents;
  if (const std::string& stored = payload.view().earlier_response; !stored.empty()) {
    precedent_ = precedents.find(precedents.key(SaltedTenant(owner.tenant), stored));
  } else if (conversation_.goes_on || conversation_.earlier_key) {
    precedent_ = precedents.find(key_of(conversation_.goes_on ? conversation_.key : *conversation_.earlier_key));
  }
}

std::string_view Deliberation::bound_model() const {
  return precedent_ && conversation_.goes_on ? std::string_view(precedent_->model) : "";
}

void Deliberation::set_price(const Terms& terms, Instant now, Decision& decision) {
  const config::Reasoning& settings = terms.config.reasoning;
  const policy::Experience::Key key{owner_.tenant, terms.model.name()};
  cost_factor_ = router_.experience.cost_factor(key);
  price_ = terms.price.value_or(settings.price);
  if (settings.share && !terms.price)
    price_ = router_.experience.price_for_share(key, inquiry_->reading().outlook.score() / cost_factor_,
                                                *settings.share, settings.price);
  if (settings.saturation_factor == 1) return;
  double saturation = 0;
  router_.dispatcher.with(
      [&](schedule::Scheduler& scheduler) { saturation = scheduler.saturation(terms.model.replicas, now); });
  decision.price_factor = static_cast<float>(std::lerp(1.0, settings.saturation_factor, saturation));
  *price_ *= decision.price_factor;
}

std::optional<Instant> Deliberation::decide(const Terms& terms, const Payload& payload, Instant now,
                                            const std::function<void()>& wake, Decision& decision) {
  const config::Family& family = terms.model.family;
  std::optional<std::string> clients_choice = payload.view().client_reasoning;
  if (!clients_choice && payload.route().takes_switch && terms.mode != ReasoningMode::kPassthrough)
    clients_choice = api::read_marked_reasoning(payload.view(), family);
  policy::Situation situation{
      terms.config.reasoning,    terms.mode, payload.route(), payload.view(), family, {}, conversation_.goes_on,
      clients_choice.has_value()};
  if (precedent_ && precedent_->model == terms.model.name() && precedent_->choice.level < family.levels.size())
    situation.earlier = precedent_->choice;
  std::optional<policy::Choice> choice = policy::choose_without_reading(situation);
  if (inquiry_) {
    if (!choice && !price_) set_price(terms, now, decision);
    if (!choice)
      inquiry_->ask_encoder(terms.mode == ReasoningMode::kAuto ? *price_ * cost_factor_ : 0,
                            now + terms.config.encoder_deadline, wake);
    if (const auto until = inquiry_->check(now)) return until;
    classify::Reading reading = inquiry_->reading();
    reading.outlook.tokens *= router_.experience.cost_factor({owner_.tenant, terms.model.name()});
    if (!choice) choice = policy::choose_by_reading(situation, reading, *price_);
    inquiry_->describe(decision);
    decision.gain = reading.outlook.gain;
    decision.cost = reading.outlook.tokens;
    decision.price = static_cast<float>(price_.value_or(0));
  }
  settle(terms, choice.value_or(policy::Choice{{}, Why::kNoText}), payload.view(), clients_choice, decision);
  return std::nullopt;
}

void Deliberation::settle(const Terms& terms, policy::Choice choice, const api::View& view,
                          const std::optional<std::string>& clients_choice, Decision& decision) {
  const config::Family& family = terms.model.family;
  decision.is_compared =
      choice.why == Why::kHeldOut || (choice.level && choice.why != Why::kConfigured &&
                                      choice.why != Why::kOutputLimit && choice.why != Why::kSampling);
  // A conversation is held out from its first turn or not at all.
  if (decision.is_compared && !precedent_ && Random(terms.random).unit() < terms.config.reasoning.holdout)
    choice = {{}, Why::kHeldOut};
  decision.why = choice.why;
  decision.reasoning = choice.level ? family.label(*choice.level) : clients_choice.value_or("");
  decision.thinks = choice.level ? *choice.level > 0 : family.has_switch() && family.thinks_by_default;
  if (!choice.level && clients_choice) decision.thinks = clients_choice != "off";
  if (choice.level == 0 && family.thinks_by_default) decision.saved_estimate = decision.cost;
  if (choice.level > 0 && !family.thinks_by_default) decision.saved_estimate = -decision.cost;

  edit_ = {};
  if (choice.level && !terms.config.shadow) edit_.level = choice.level;
  if (edit_.level && decision.thinks && inquiry_ && terms.model.sets_budget && terms.mode == ReasoningMode::kAuto) {
    edit_.budget =
        policy::thinking_budget(view, {decision.gain, decision.cost}, price_.value_or(terms.config.reasoning.price));
  }
  outcome_ = {terms.model.name(), choice, identity()};
  if (inquiry_ && !terms.is_rehearsal) router_.precedents.put(key_of(conversation_.key), outcome_);
  std::string().swap(conversation_.question);
}

void Deliberation::remember_response(std::string_view id) const {
  router_.precedents.put(router_.precedents.key(SaltedTenant(owner_.tenant), id), outcome_);
}

// A budget or a lower tier would teach a cost that is too small.
void Deliberation::learn(const Decision& decision) const {
  const bool thought_freely =
      decision.thinks && edit_.budget == 0 && (decision.reasoning == "on" || decision.reasoning == "high");
  if (!thought_freely || decision.shadow || decision.cost == 0 || !decision.usage.output ||
      decision.outcome != Outcome::kAnswered)
    return;
  const int64_t reported = decision.usage.reasoning.value_or(0);
  const float actual =
      reported > 0 ? static_cast<float>(reported) : static_cast<float>(*decision.usage.output) - kUsualAnswerTokens;
  router_.experience.learn_cost({owner_.tenant, decision.model}, decision.cost, actual);
}

}  // namespace reckon::router
