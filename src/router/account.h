// Counts and audits one request, once it has ended and its signals and flags have been read. Nothing waits for that.
#pragma once

#include "router/router.h"

namespace reckon::router {

class Account : public std::enable_shared_from_this<Account> {
 public:
  Account(Router& router, bool is_rehearsal) : router_(router), is_rehearsal_(is_rehearsal) {}
  Account(const Account&) = delete;
  Account& operator=(const Account&) = delete;
  ~Account();

  void start_signals(const Snapshot& snapshot, SaltedTenant tenant, std::string_view question);
  void take_guards(GuardRecord guards) { guards_ = std::move(guards); }
  void settle(Decision decision) { decision_ = std::move(decision); }

 private:
  Router& router_;
  bool is_rehearsal_;
  Decision decision_;
  std::optional<GuardRecord> guards_;
  std::vector<SignalRecord> signals_;  // Each is written by its own signal's thread only.
};

}  // namespace reckon::router
