// One request, from its arrival to its last byte. It does no I/O and reads no clock: a shell feeds it events and
// carries out the steps that it returns.
#pragma once

#include "api/reply.h"
#include "guards/guard_check.h"
#include "net/client.h"
#include "reasoning/decider.h"
#include "request/body_edits.h"
#include "request/failover_plan.h"
#include "request/recorder.h"
#include "request/router.h"
#include "request/steps.h"
#include "rollouts/assignment.h"
#include "rules/matcher.h"
#include "tenants/admission.h"

namespace reckon::request {

// A request that will not be sent, and leaves no trace.
struct DryRun {
  std::string tenant;  // Empty: the first.
  std::optional<double> price{};
};

struct Arrival {
  const net::Head& head;  // Must outlast the Exchange.
  Instant now;
  WallTime wall_time;
  uint64_t random;
  std::function<void()> wake;  // Ends a Wait early. It is called from any thread, even after the Exchange has gone.
  std::function<std::string()> peer{};  // The client's IP address.
  std::optional<DryRun> dry_run{};
  std::function<bool(const fleet::Replica&)> is_offered{};  // If only some replicas may be picked.
  size_t fallbacks = 0;
  bool sees_reply_body = true;
};

class Exchange {
 public:
  Exchange(Router& router, Arrival arrival);

  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  [[nodiscard]] const Decision& decision() const { return decision_; }

  [[nodiscard]] json::Splice::Summary edits() const { return edited_->summary(); }  // After a Send.

  // The way in (exchange.cpp). Call read() or refuse(), and then advance() until there is an Answer or a reply.
  [[nodiscard]] bool is_refused() const { return stage_ == Stage::kAnswered; }  // By its head alone, before read().
  void read(std::string body);  // Takes time in proportion to the body, and may run on another thread.
  [[nodiscard]] size_t held_request_bytes() const {
    return (payload_ ? payload_->held_bytes() : 0) + (guard_check_ ? guard_check_->held_bytes() : 0);
  }
  [[nodiscard]] ByteBudget& buffer() const;  // The caller's share.
  [[nodiscard]] size_t largest_inline_body() const;
  void refuse(const Error& error);
  Step advance(Instant now);

  // The way out (exchange_reply.cpp). After a Send, one of these three follows.
  void attempt_failed(const net::CallProblem& problem, Instant now);            // Then advance() again.
  void take_whole_reply(const net::Head& head, std::string body, Instant now);  // Then advance() again.
  net::HeaderBlock begin_reply(const net::Head& head);  // For one that is passed on piece by piece; no retry follows.

  // Where a proxy makes the attempt.
  void served_instead(const fleet::Replica& fallback, Instant now);
  void end_without_verdict(Instant now) { lease_->end(std::nullopt, now); }  // The reply is the proxy's own.
  void forbid_retries() { may_retry_ = false; }
  [[nodiscard]] bool may_retry() const { return may_retry_; }

  // A body that is passed on piece by piece cannot have its masked values restored.
  [[nodiscard]] bool needs_whole_reply(const net::Head& head) const { return restores() && head.status < 300; }
  void pass_body(std::string_view bytes) { reply_ends_.add(bytes); }
  void reply_was_too_large(Instant now);  // In place of attempt_failed(), if it needs the whole.

  // A stream of events. Call begin_reply() before the client gets its first byte.
  void open_stream();
  void pass_stream(std::string_view bytes, std::string& out, Instant now);
  // If the stream has begun with an error, that stands for the replica's whole reply. Then advance() again.
  [[nodiscard]] bool stream_began_with_error() const { return stream_ && stream_->error() && !stream_->has_output(); }
  void take_stream_error(net::Head head, Instant now);
  [[nodiscard]] size_t held_stream_bytes() const { return stream_ ? stream_->held_bytes() : 0; }

  // Ends a reply that has begun. A stream that is incomplete gets the API's error event in `out`.
  void end_reply(const std::optional<net::CallProblem>& problem, std::string& out, Instant now);

  void close(Instant now);  // Always last: counts the request and writes its audit record.

 private:
  enum class Stage : uint8_t { kNeedsRule, kNeedsContent, kNeedsModel, kNeedsChoice, kNeedsReplica, kAnswered };

  [[nodiscard]] const std::string& stored_response() const;
  [[nodiscard]] const config::Config& config() const { return snapshot_->config; }
  [[nodiscard]] bool is_dry_run() const { return arrival_.dry_run.has_value(); }
  [[nodiscard]] const fleet::Catalog& catalog() const { return snapshot_->catalog_for(decision_.tenant); }
  // A browser asks whether it may, without a key. So it gets no body through, and learns nothing.
  [[nodiscard]] bool is_preflight() const { return arrival_.head.method == "OPTIONS"; }
  void identify();
  bool admit();
  void refuse_over_limit(const tenants::Quotas::Refusal& refusal);
  [[nodiscard]] Result<std::string> wanted_model() const;
  bool start_over_if_forgotten();
  [[nodiscard]] config::Guards guards() const;
  std::optional<Instant> match_rule(Instant now);
  [[nodiscard]] bool changes_content() const;
  void edit_content();
  void watch_guards();
  void choose_model();
  std::optional<Instant> choose_reasoning(Instant now);
  std::optional<Step> find_replica(Instant now);
  [[nodiscard]] schedule::Demand make_demand();
  void note_placement(const schedule::Placement& placement);
  Send prepare_attempt(const schedule::Placement& placement);
  [[nodiscard]] std::vector<const fleet::Replica*> fallbacks(Instant now);
  void move_on(schedule::Placement::State why);
  [[nodiscard]] bool asks_for_usage() const;
  [[nodiscard]] bool has_new_replicas() const;

  void retry_or_answer(Answer answer, std::string_view cause, bool costs_budget);
  [[nodiscard]] bool restores() const { return masked_ && snapshot_->config.guards.restore; }
  void restore_events(std::string& out, size_t from, bool is_last);
  [[nodiscard]] schedule::Counts counts() const {
    return {decision_.usage.input, decision_.usage.output, decision_.usage.cached};
  }
  void take_facts(const api::ReplyFacts& facts);
  void add_own_headers(net::HeaderBlock& headers) const;

  Router& router_;
  Arrival arrival_;
  std::shared_ptr<const Snapshot> snapshot_;
  std::shared_ptr<const Snapshot>
      first_snapshot_;  // Which holds the tenant and the rule, if the request has moved on to another.
  std::shared_ptr<RequestRecorder> recorder_;
  Decision decision_;
  Stage stage_ = Stage::kNeedsRule;

  api::RouteMatch match_{};
  std::unique_ptr<api::RequestBody> payload_;
  std::unique_ptr<EditedBody> edited_;
  std::optional<tenants::Admission> admission_;
  uint64_t session_ = 0;  // A hash of the one that the client names, taken before any masking.
  std::optional<rollouts::RolloutAssignment> rollouts_;
  rules::RuleMatcher search_;
  const config::Rule* rule_ = nullptr;
  std::unique_ptr<guards::GuardCheck> guard_check_;
  std::shared_ptr<const api::MaskedValues> masked_;  // Of what was masked. Null if nothing was.
  std::unique_ptr<reasoning::ReasoningDecider> reasoning_;
  std::unique_ptr<FailoverPlan> plan_;

  std::unique_ptr<schedule::Lease> lease_;
  ReplicaId replica_{};
  std::string_view retry_cause_;
  bool may_retry_ = true;
  bool enabled_thinking_ = false;  // In the last attempt.
  bool may_enable_thinking_ = true;

  Answer answer_;  // What the client gets unless a later attempt does better.
  api::ReplyEnds reply_ends_;
  std::optional<api::StreamReader> stream_;
  std::unique_ptr<api::StreamRestorer> restorer_;
  bool has_first_token_ = false;
  size_t reported_events_ = 0;
};

}  // namespace reckon::request
