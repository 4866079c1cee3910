// What one client asked. prepare() fills it in, and the flow that answers it only reads it and adds to its record.
// It is counted and audited when it is destroyed, however it ended, and after any background calls.
#pragma once

#include "reasoning/decider.h"
#include "request/answers.h"
#include "request/executor.h"
#include "request/recorder.h"
#include "rollouts/assignment.h"
#include "tenants/admission.h"

namespace reckon::request {

class Upstream;

// A request that will not be sent, and leaves no trace.
struct DryRun {
  std::string tenant;  // Empty: the first.
  std::optional<double> price{};
};

// What the server knows of a request before it has read the body.
struct Arrival {
  const net::Head& head;  // Must last until the client has been answered.
  uint64_t random;
  std::function<std::string()> peer{};  // Gives the client's IP address.
  std::optional<DryRun> dry_run{};
  WallTime wall_time = std::chrono::system_clock::now();
};

struct Request {
  Request(Router& shared, Executor& runs_on, Arrival given);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request();

  [[nodiscard]] const config::Config& config() const { return snapshot->config; }
  [[nodiscard]] const net::Head& head() const { return kept_head ? *kept_head : arrival.head; }
  [[nodiscard]] const api::Route& route() const { return *match.route; }
  [[nodiscard]] bool is_dry_run() const { return arrival.dry_run.has_value(); }
  // A browser asks whether it may send a request, without a key. So it gets no body through, and learns nothing.
  [[nodiscard]] bool is_preflight() const { return head().method == "OPTIONS"; }
  [[nodiscard]] bool is_cancelled() const { return cancellation.stop_requested(); }
  [[nodiscard]] bool restores_masked_values() const { return masked && config().guards.restore; }
  // The id of the stored response that it fetches, cancels or goes on from, or "".
  [[nodiscard]] const std::string& stored_response() const {
    return match.id.empty() ? body->view().earlier_response : match.id;
  }
  // The models and replicas that its tenant and key may use.
  [[nodiscard]] const fleet::Catalog& catalog_in(const Snapshot& fleet) const {
    return fleet.catalog_for(decision.tenant, admission->key());
  }
  // A hash of the cache salt that the replica will get.
  [[nodiscard]] uint64_t salt_hash(uint64_t seed = 0) const;
  // The part of limits.buffered_total that its body and its replies count against.
  [[nodiscard]] ByteBudget& buffer() const;

  // Records that Reckon refuses the request, and gives the reply that says so.
  Answer refuse(const Error& error);
  // Notes which replica holds a stored response, and what a later turn will need of this one.
  void remember_response(const std::string& id, const std::string& replica) const;
  // A stream can last for minutes, so a flow calls this once it will make no more calls.
  void release_body();
  // The client has been answered, or has left. This frees its place within the tenant's limits.
  void finish();

  Router& router;
  Executor& executor;
  const Arrival arrival;
  const Instant arrived;
  const std::shared_ptr<const Snapshot> snapshot;
  std::stop_source cancellation;  // Stops when the client leaves.
  const std::shared_ptr<RequestRecorder> recorder;
  Decision& decision;  // The recorder's.

  // In the order in which prepare() sets them.
  api::RouteMatch match{};
  std::optional<tenants::Admission> admission;
  config::Priority priority = config::Priority::kNormal;
  std::optional<ByteClaim> body_claim;
  std::unique_ptr<api::RequestBody> body;  // After masking, a rule's system prompt and tool selection.
  SaltedTenant owner;
  uint64_t session = 0;  // A hash of the one that the client names, taken before any masking.
  std::unique_ptr<reasoning::ReasoningDecider> reasoning;
  std::optional<rollouts::RolloutAssignment> rollouts;
  const config::Rule* rule = nullptr;
  std::shared_ptr<const api::MaskedValues> masked;  // Null if nothing was.
  std::unique_ptr<tools::Selection> tools;          // Null unless its list was trimmed.

  // Calls that a flow wants made once the client has its answer. It must then not release the body.
  std::function<net::Task<>(Request&, Upstream&)> background_work;
  std::unique_ptr<net::Head> kept_head;  // For those calls.
  bool keeps_body = false;               // Despite release_body(), since more calls may follow.
  bool is_finished = false;
};

}  // namespace reckon::request
