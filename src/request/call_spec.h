// One call that could be made. prepare() gives the usual one, and a flow copies and changes it to make others.
#pragma once

#include "api/request_body.h"
#include "reasoning/choice.h"
#include "request/failover_plan.h"
#include "request/snapshot.h"

namespace reckon::request {

struct CallSpec {
  std::shared_ptr<const Snapshot> snapshot;  // The fleet that the plan refers to.
  FailoverPlan plan;                         // The model, its replicas within the tenant's pools, and its fallbacks.

  std::string_view purpose = "answer";  // Names the call in the audit record. It must be a literal.
  // In place of the request's own reasoning decision, on whichever model the plan comes to.
  std::optional<reasoning::Switch> reasoning{};
  // In place of the request's own body. Its route says which API the replica is asked in.
  std::shared_ptr<const api::RequestBody> body{};
  // Where to send it if that replica is up, as after an earlier call that has filled its cache.
  std::optional<ReplicaId> replica{};
  api::BodyChanges changes{};  // These are made last, after all of Reckon's usual edits.

  // The reply goes to the client as it is, so a proxy in front of Reckon may carry this call.
  bool is_relayed = false;
  // A reply that is not a stream fails if it is too large to hold, where otherwise it would come in pieces.
  bool needs_whole_reply = false;
  // No client waits for it. It uses only spare capacity, on `replica` if that is set, and is not retried.
  bool is_background = false;
  // It reads the prompt of another call, on one of the model's prefill replicas.
  bool is_prefill = false;
  bool asks_for_token_ids = false;  // Where the server gives them.
};

}  // namespace reckon::request
