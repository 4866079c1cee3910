// Counts and audits one request, once it has ended and its signals and flags have been read. Nothing waits for that.
#pragma once

#include "request/router.h"

namespace reckon::request {

class RequestRecorder : public std::enable_shared_from_this<RequestRecorder> {
 public:
  RequestRecorder(Router& router, bool is_dry_run) : router_(router), is_dry_run_(is_dry_run) {}
  RequestRecorder(const RequestRecorder&) = delete;
  RequestRecorder& operator=(const RequestRecorder&) = delete;
  ~RequestRecorder();

  // Only the request's own thread may use it.
  Decision& decision() { return decision_; }
  void start_signals(const Snapshot& snapshot, SaltedTenant tenant, std::string_view question);
  void take_guards(GuardRecord guards) { guards_ = std::move(guards); }

 private:
  Router& router_;
  bool is_dry_run_;
  Decision decision_;
  std::optional<GuardRecord> guards_;
  std::vector<SignalRecord> signals_;  // Each is written by its own signal's thread only.
};

}  // namespace reckon::request
