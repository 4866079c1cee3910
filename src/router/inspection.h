// One request's guards. Those that only flag read it beside its way to the replica; the others are waited for.
#pragma once

#include "policy/guards.h"
#include "router/account.h"
#include "router/payload.h"

namespace reckon::router {

class Inspection {
 public:
  struct Verdict {
    GuardRecord record;
    std::optional<Error> refusal;
    std::unique_ptr<Payload> payload;  // In place of the request's own, if that was changed.
    std::shared_ptr<const api::Originals> originals;
  };

  // Runs the screen over whatever is new, in time linear in that. With a `wake`, it is to be waited for, and starts.
  Inspection(const Snapshot& snapshot, SaltedTenant tenant, const Payload& payload, Instant now,
             const std::function<void()>& wake);
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;
  ~Inspection();

  [[nodiscard]] bool is_awaited() const { return deadline_.has_value(); }

  // Why a request that is waited for cannot be read at all, whatever the guards then do. It is known from the start.
  [[nodiscard]] std::optional<Error> refusal() const;
  // The memory that it takes beside the payload's.
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

  // For one that is not awaited: starts it, and its findings go straight to the account.
  void watch(config::Guards guards, std::shared_ptr<Account> account);

  // For one that is: until when to go on waiting, if at all. After that come the other three.
  std::optional<Instant> wait(Instant now);
  [[nodiscard]] bool has_failed() const { return !results_ || results_->encoder_failed; }
  [[nodiscard]] GuardRecord findings(const config::Guards& guards) const;
  // Takes time in proportion to the body.
  [[nodiscard]] Verdict judge(const config::Guards& guards, const Payload& payload, const Limits& limits,
                              policy::Placeholders placeholders) const;

 private:
  // Shared with the encoder's thread, which may finish after the request has gone.
  struct Mailbox {
    std::mutex mutex;
    std::optional<classify::Scan::Results> results;
  };

  std::shared_ptr<classify::Classifier> classifier_;
  std::string secret_;
  TenantId tenant_;
  api::Passages passages_;
  std::vector<api::Role> roles_;
  size_t held_bytes_ = 0;
  std::optional<Instant> deadline_;
  std::shared_ptr<classify::Scan> scan_;
  std::shared_ptr<Mailbox> mailbox_;
  std::optional<classify::Scan::Results> results_;
};

}  // namespace reckon::router
