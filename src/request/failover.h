// One call's way through the fleet: it queues for a replica, and after a failure decides whether to try another, or a
// fallback model.
#pragma once

#include "request/attempt.h"
#include "request/body_edits.h"

namespace reckon::request {

class Failover {
 public:
  // Adds the call to the request's record.
  Failover(Request& request, const Transport& transport, CallSpec spec);

  [[nodiscard]] const CallSpec& spec() const { return spec_; }
  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] CallRecord& record() const { return request_.decision.calls[index_]; }
  [[nodiscard]] ReplicaId replica() const { return replica_; }

  // Waits until a replica has room, and gives the load that the call now holds there.
  net::Task<Result<std::unique_ptr<schedule::Lease>>> pick_replica();

  // These three are for the replica that was picked last. The body must outlast the Outbound.
  [[nodiscard]] std::unique_ptr<EditedBody> edit_body();
  [[nodiscard]] Outbound outbound(const EditedBody& body);
  [[nodiscard]] Attempt::Terms attempt_terms() const;

  // A proxy sent the request on to this fallback. Gives the load there, or null if the replica is gone.
  std::unique_ptr<schedule::Lease> follow_proxy(const fleet::Replica& fallback);

  // Whether to pick again after this attempt, which gave this head for this body.
  bool should_retry(const Attempt& attempt, const ReplyHead& head, const EditedBody& body);

 private:
  [[nodiscard]] const config::Config& config() const { return spec_.snapshot->config; }
  [[nodiscard]] const fleet::Catalog& catalog() const { return spec_.snapshot->catalog_for(request_.decision.tenant); }
  [[nodiscard]] const api::RequestBody& body() const { return spec_.body ? *spec_.body : *request_.body; }
  [[nodiscard]] bool asks_for_usage() const;
  [[nodiscard]] bool has_new_replicas() const;
  [[nodiscard]] schedule::Demand demand();
  [[nodiscard]] std::vector<const fleet::Replica*> fallbacks();
  net::Task<std::optional<Error>> move_on(schedule::Placement::State why);
  void note_model();
  void note_placement(const schedule::Placement& placement);
  void offer_sample_prompt(const EditedBody& edited) const;

  Request& request_;
  const Transport& transport_;
  CallSpec spec_;
  size_t index_;
  std::unique_ptr<Wakeup> wakeup_;
  reasoning::Switch switch_;
  ReplicaId replica_{};
  uint32_t index_entry_ = 0;  // Of the prompt, in that replica's prefix index.
  std::string_view retry_cause_;
  bool may_enable_thinking_ = true;
};

}  // namespace reckon::request
