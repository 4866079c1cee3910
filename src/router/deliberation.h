// One request's reasoning decision, with what is remembered of its conversation and learnt from its reply.
#pragma once

#include "api/conversation.h"
#include "router/inquiry.h"
#include "router/payload.h"
#include "router/router.h"

namespace reckon::router {

class Deliberation {
 public:
  struct Terms {
    const config::Config& config;
    config::ReasoningMode mode;
    const fleet::Model& model;
    uint64_t random;
    bool is_rehearsal;
    std::optional<double> price;  // In place of the configured one.
  };

  // Runs the screen on the question, if there is one and the configuration wants it read.
  Deliberation(Router& router, const Snapshot& snapshot, SaltedTenant owner, const Payload& payload);

  [[nodiscard]] const api::Conversation& conversation() const { return conversation_; }
  [[nodiscard]] Inquiry* inquiry() const { return inquiry_.get(); }
  // The same for all of a conversation's requests.
  [[nodiscard]] uint64_t identity() const { return precedent_ ? precedent_->conversation : conversation_.first_key; }
  // The model that a tool loop or a follow-up has to stay on, or "".
  [[nodiscard]] std::string_view bound_model() const;

  // Fills in the decision, or says until when to wait for the encoder. It runs again for a fallback model.
  std::optional<Instant> decide(const Terms& terms, const Payload& payload, Instant now,
                                const std::function<void()>& wake, Decision& decision);
  [[nodiscard]] ReasoningEdit edit() const { return edit_; }

  void release_text() { inquiry_.reset(); }
  void remember_response(std::string_view id) const;
  void learn(const Decision& decision) const;

 private:
  [[nodiscard]] TenantLru<Precedent>::Key key_of(uint64_t conversation) const {
    return {owner_.tenant, Random::mix(conversation ^ owner_.salt), owner_.salt};
  }
  void set_price(const Terms& terms, Instant now, Decision& decision);
  void settle(const Terms& terms, policy::Choice choice, const api::View& view,
              const std::optional<std::string>& clients_choice, Decision& decision);

  Router& router_;
  SaltedTenant owner_;
  api::Conversation conversation_;
  std::unique_ptr<Inquiry> inquiry_;
  std::optional<Precedent> precedent_;
  std::optional<double> price_;
  float cost_factor_ = 1;
  Precedent outcome_{};
  ReasoningEdit edit_;
};

}  // namespace reckon::router
