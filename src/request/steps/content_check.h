// The rules and the guards for one request. They go together, because a rule can ask what the guards found, and can
// change what they do. Call its functions in order. Each gives the refusal, if there is one.
#pragma once

#include "guards/guard_check.h"
#include "request/request.h"
#include "rules/matcher.h"

namespace reckon::request {

class ContentCheck {
 public:
  ContentCheck(Request& request, Wakeup& wakeup) : request_(request), wakeup_(wakeup), wake_(wakeup.waker()) {}
  ContentCheck(const ContentCheck&) = delete;
  ContentCheck& operator=(const ContentCheck&) = delete;
  // Guards that only flag start here, so that they get the encoder once routing has no more need of it.
  ~ContentCheck();

  // Narrows down the rules, and starts the guards that have to be waited for. It may run on any thread.
  std::optional<Answer> start();
  // Waits for the subject and the guards' findings, where they are needed, and finds the request's rule.
  net::Task<std::optional<Answer>> match_rule();
  // Masks, blocks or withholds what the guards found, and adds the rule's system prompt.
  net::Task<std::optional<Answer>> edit_body();

 private:
  [[nodiscard]] config::Guards settings() const;
  [[nodiscard]] bool awaits_guards() const { return guard_check_ && guard_check_->is_awaited(); }
  std::optional<Answer> apply_guards();
  std::optional<Answer> add_system_prompt();

  Request& request_;
  Wakeup& wakeup_;
  std::function<void()> wake_;
  rules::RuleMatcher matcher_;
  std::unique_ptr<guards::GuardCheck> guard_check_;
};

}  // namespace reckon::request
