#include "reasoning/decider.h"

#include <cmath>

#include "api/reasoning_fields.h"
#include "base/text.h"

namespace reckon::reasoning {
namespace {

using config::ReasoningMode;

// An answer without its thinking, for replicas that report only the total.
constexpr float kUsualAnswerTokens = 250;

}  // namespace

ReasoningDecider::ReasoningDecider(Memory& memory, const config::Config& config,
                                   const std::shared_ptr<classify::Classifier>& classifier, SaltedTenant owner,
                                   const api::RequestBody& body)
    : memory_(memory), owner_(owner) {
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
  if (settings.saturation_factor == 1) return;
  decision.price_factor = static_cast<float>(std::lerp(1.0, settings.saturation_factor, terms.saturation));
  *price_ *= decision.price_factor;
}

std::optional<Instant> ReasoningDecider::decide(const Terms& terms, const api::RequestBody& body, Instant now,
                                                const std::function<void()>& wake, Decision& decision) {
  const config::Family& family = terms.model.family;
  std::optional<std::string> clients_choice = body.view().client_reasoning;
  if (!clients_choice && body.route().takes_switch && terms.mode != ReasoningMode::kPassthrough)
    clients_choice = api::read_marked_reasoning(body.view(), family);
  ChoiceInputs inputs{
      terms.config.reasoning,    terms.mode, body.route(), body.view(), family, {}, conversation_.goes_on,
      clients_choice.has_value()};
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
    if (!choice) choice = choose_by_reading(inputs, reading, *price_);
    classification_->describe(decision);
    decision.gain = reading.prediction.gain;
    decision.cost = reading.prediction.tokens;
    decision.price = static_cast<float>(price_.value_or(0));
  }
  settle(terms, choice.value_or(Choice{{}, Why::kNoText}), body.view(), clients_choice, decision);
  return std::nullopt;
}

void ReasoningDecider::settle(const Terms& terms, Choice choice, const api::View& view,
                              const std::optional<std::string>& clients_choice, Decision& decision) {
  const config::Family& family = terms.model.family;
  decision.is_compared =
      choice.why == Why::kHeldOut || (choice.level && choice.why != Why::kConfigured &&
                                      choice.why != Why::kOutputLimit && choice.why != Why::kSampling);
  // A conversation is held out from its first turn or not at all.
  if (decision.is_compared && !earlier_ && Random(terms.random).unit() < terms.config.reasoning.holdout)
    choice = {{}, Why::kHeldOut};
  decision.why = choice.why;
  decision.reasoning = choice.level ? family.label(*choice.level) : clients_choice.value_or("");
  decision.thinks = choice.level ? *choice.level > 0 : family.has_switch() && family.thinks_by_default;
  if (!choice.level && clients_choice) decision.thinks = clients_choice != "off";
  if (choice.level == 0 && family.thinks_by_default) decision.saved_estimate = decision.cost;
  if (choice.level > 0 && !family.thinks_by_default) decision.saved_estimate = -decision.cost;

  label_ = decision.reasoning;
  thinks_ = decision.thinks;
  edit_ = {};
  if (choice.level && !terms.config.shadow) edit_.level = choice.level;
  if (edit_.level && decision.thinks && classification_ && terms.model.sets_budget &&
      terms.mode == ReasoningMode::kAuto) {
    edit_.budget = thinking_budget(view, {decision.gain, decision.cost}, price_.value_or(terms.config.reasoning.price));
  }
  outcome_ = {terms.model.name(), choice, identity()};
  if (classification_ && !terms.is_dry_run) memory_.decisions.put(key_of(conversation_.key), outcome_);
  std::string().swap(conversation_.question);
}

void ReasoningDecider::remember_response(std::string_view id) const {
  memory_.decisions.put(memory_.decisions.key(SaltedTenant(owner_.tenant), id), outcome_);
}

// A budget or a lower tier would teach a cost that is too small.
void ReasoningDecider::learn(const Decision& decision) const {
  const bool thought_freely =
      decision.thinks && edit_.budget == 0 && (decision.reasoning == "on" || decision.reasoning == "high");
  if (!thought_freely || decision.shadow || decision.cost == 0 || !decision.call().usage.output ||
      decision.outcome != Outcome::kAnswered)
    return;
  const int64_t reported = decision.call().usage.reasoning.value_or(0);
  const float actual = reported > 0 ? static_cast<float>(reported)
                                    : static_cast<float>(*decision.call().usage.output) - kUsualAnswerTokens;
  memory_.costs.learn_cost({owner_.tenant, decision.model}, decision.cost, actual);
}

}  // namespace reckon::reasoning
