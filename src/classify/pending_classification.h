// Finds one request's subject: from the screen at once, and from the encoder if that is worth a short wait.
#pragma once

#include <memory>
#include <mutex>

#include "classify/classifier.h"
#include "decision/decision.h"

namespace reckon::classify {

class PendingClassification {
 public:
  PendingClassification(std::shared_ptr<classify::Classifier> classifier, SaltedTenant tenant,
                        std::string_view question);

  // Does nothing if the screen is sure of the subject and far from the price, or the encoder was asked before. `wake`
  // is called on another thread.
  void ask_encoder(double price, Instant deadline, const std::function<void()>& wake);

  // Until when to go on waiting for the encoder, if at all.
  std::optional<Instant> check(Instant now);

  [[nodiscard]] const classify::Reading& reading() const { return reading_; }
  void describe(Decision& decision) const;

 private:
  // Shared with the encoder's thread, which may answer after the request has gone.
  struct Mailbox {
    std::mutex mutex;
    bool answered = false;
    std::optional<classify::Reading> reading;
  };

  std::shared_ptr<classify::Classifier> classifier_;
  SaltedTenant tenant_;
  std::string text_;
  classify::Reading reading_;
  ReadBy read_by_;
  bool may_ask_;
  std::shared_ptr<Mailbox> mailbox_;
  Instant deadline_;
};

}  // namespace reckon::classify
