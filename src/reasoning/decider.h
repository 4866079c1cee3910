// One request's reasoning decision, with what is remembered of its conversation and learnt from its reply.
#pragma once

#include "api/conversation.h"
#include "api/request_body.h"
#include "classify/pending_classification.h"
#include "fleet/catalog.h"
#include "reasoning/loop_request.h"

namespace reckon::reasoning {

// How much dearer thinking is when the fleet is saturated.
double price_factor_at_saturation(const config::Reasoning& settings, config::Priority priority);

class ReasoningDecider {
 public:
  struct Terms {
    const config::Config& config;
    config::ReasoningMode mode;
    const fleet::Model& model;
    const store::OperatorOverrides& overrides;
    uint64_t random;
    bool is_dry_run;
    std::optional<double> price;  // In place of the configured one.
    double saturation;            // Of the model's replicas, from 0 to 1.
    config::Priority priority;
  };

  // Runs the screen on the question, if there is one and the configuration wants it read.
  ReasoningDecider(Memory& memory, const config::Config& config,
                   const std::shared_ptr<classify::Classifier>& classifier, SaltedTenant owner,
                   const api::RequestBody& body);

  [[nodiscard]] const api::Conversation& conversation() const { return conversation_; }
  [[nodiscard]] classify::PendingClassification* classification() const { return classification_.get(); }
  // The same for all of a conversation's requests.
  [[nodiscard]] uint64_t identity() const { return earlier_ ? earlier_->conversation : conversation_.first_key; }
  // The model that a tool loop or a follow-up has to stay on, or "".
  [[nodiscard]] std::string_view bound_model() const;

  // Fills in the decision, or says until when to wait for the encoder. It runs again for a fallback model.
  std::optional<Instant> decide(const Terms& terms, const api::RequestBody& body, Instant now,
                                const std::function<void()>& wake, Decision& decision);
  // What was decided last: the switch to write, its name, and whether the model will think.
  [[nodiscard]] Switch edit() const { return edit_; }
  [[nodiscard]] const std::string& label() const { return label_; }
  [[nodiscard]] bool thinks() const { return thinks_; }

  // Null unless the reasoning loop has planned this request, for the model that it is going to.
  [[nodiscard]] LoopRequest* in_loop() const { return in_loop_.get(); }
  [[nodiscard]] size_t output_limit() const { return output_limit_; }
  // For a request whose plan is a draft. If the draft will not do, the decision becomes one to think.
  bool accepts_draft(const api::ReplyContent* draft, const config::Family& family, Decision& decision);

  void release_text() { classification_.reset(); }
  void remember_response(std::string_view id) const;
  // Once the request has been answered.
  void learn(const Decision& decision) const;
  void limit_estimate(Decision& decision) const;

 private:
  [[nodiscard]] TenantLru<EarlierDecision>::Key key_of(uint64_t conversation) const {
    return {owner_.tenant, Random::mix(conversation ^ owner_.salt), owner_.salt};
  }
  void set_price(const Terms& terms, Decision& decision);
  Choice choose_in_loop(const Terms& terms, const ChoiceInputs& inputs, const std::optional<Choice>& settled,
                        Decision& decision);
  void apply(const Choice& choice, const config::Family& family, const std::optional<std::string>& clients_choice,
             Decision& decision);
  void settle(const Terms& terms, Choice choice, const api::View& view,
              const std::optional<std::string>& clients_choice, Decision& decision);

  Memory& memory_;
  SaltedTenant owner_;
  api::Conversation conversation_;
  std::unique_ptr<classify::PendingClassification> classification_;
  std::optional<EarlierDecision> earlier_;
  std::optional<double> price_;
  float cost_factor_ = 1;
  std::unique_ptr<LoopRequest> in_loop_;
  size_t output_limit_;
  EarlierDecision outcome_{};
  Switch edit_;
  std::string label_;
  bool thinks_ = false;
};

}  // namespace reckon::reasoning
