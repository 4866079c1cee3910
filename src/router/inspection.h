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
    std::shared_ptr<Payload> payload;  // In place of the request's own, if that was changed.
    std::shared_ptr<const api::Originals> originals;
  };

  // Runs the screen over whatever is new, in time linear in that.
  Inspection(const Snapshot& snapshot, config::Guards guards, TenantId tenant, const Payload& payload, Instant now,
             bool is_awaited);
  Inspection(const Inspection&) = delete;
  Inspection& operator=(const Inspection&) = delete;
  ~Inspection();

  [[nodiscard]] bool is_awaited() const { return deadline_.has_value(); }

  // For one that is not awaited: its findings go straight to the account.
  void watch(std::shared_ptr<Account> account);

  // For one that is. `wake` is called on any thread when there is a verdict.
  void enforce(std::shared_ptr<Payload> payload, policy::Placeholders placeholders, std::function<void()> wake);
  // The verdict, or until when to wait for it.
  std::variant<Verdict, Instant> check(Instant now);

 private:
  // Shared with the encoder's thread, which may finish after the request has gone.
  struct Shared {
    config::Guards guards;
    Limits limits;
    api::Passages passages;
    std::vector<api::Role> roles;
    std::mutex mutex;
    std::optional<Verdict> verdict;
  };

  static Verdict judge(const Shared& shared, const Payload& payload, const classify::Scan::Results& results,
                       policy::Placeholders placeholders);

  std::shared_ptr<classify::Classifier> classifier_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::optional<Instant> deadline_;
  std::shared_ptr<classify::Scan> scan_;
};

}  // namespace reckon::router
