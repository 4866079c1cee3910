// One request's guards. Those that only flag read it beside its way to the replica; the others are waited for.
#pragma once

#include "api/request_body.h"
#include "guards/enforcement.h"

namespace reckon::guards {

class GuardCheck {
 public:
  struct Verdict {
    GuardRecord record;
    std::optional<Error> refusal;
    std::unique_ptr<api::RequestBody> body;  // In place of the request's own, if that was changed.
    std::shared_ptr<const api::MaskedValues> masked;
  };

  // Runs the screen over whatever is new, in time linear in that. With a `wake`, it is to be waited for, and starts.
  GuardCheck(const config::Config& config, std::shared_ptr<classify::Classifier> classifier,
             const std::shared_ptr<classify::ScanContext>& scans, SaltedTenant tenant, const api::RequestBody& body,
             Instant now, const std::function<void()>& wake);
  GuardCheck(const GuardCheck&) = delete;
  GuardCheck& operator=(const GuardCheck&) = delete;
  ~GuardCheck();

  [[nodiscard]] bool is_awaited() const { return deadline_.has_value(); }

  // Why a request that is waited for cannot be read at all, whatever the guards then do. It is known from the start.
  [[nodiscard]] std::optional<Error> refusal() const;
  // The memory that it takes beside the body's.
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

  // For one that is not awaited: starts it, and `done` gets its findings, on any thread.
  void run_in_background(config::Guards guards, std::function<void(GuardRecord)> done);

  // For one that is: until when to go on waiting, if at all. After that come the other three.
  std::optional<Instant> wait(Instant now);
  [[nodiscard]] bool has_failed() const { return !results_ || results_->encoder_failed; }
  [[nodiscard]] GuardRecord findings(const config::Guards& guards) const;
  // Takes time in proportion to the body.
  [[nodiscard]] Verdict apply(const config::Guards& guards, const api::RequestBody& body, const Limits& limits,
                              Placeholders placeholders) const;

 private:
  // Shared with the encoder's thread, which may finish after the request has gone.
  struct Mailbox {
    std::mutex mutex;
    std::optional<classify::Scan::Results> results;
  };

  std::shared_ptr<classify::Classifier> classifier_;
  std::string secret_;
  TenantId tenant_;
  api::MessageTexts texts_;
  std::vector<api::Origin> origins_;
  size_t held_bytes_ = 0;
  std::optional<Instant> deadline_;
  std::shared_ptr<classify::Scan> scan_;
  std::shared_ptr<Mailbox> mailbox_;
  std::optional<classify::Scan::Results> results_;
};

}  // namespace reckon::guards
