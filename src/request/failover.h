// One call's way through the fleet: it queues for a replica, and after a failure decides whether to try another, or a
// fallback model.
#pragma once

#include "api/translate/translation.h"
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
  [[nodiscard]] ReplicaId replica() const { return placement_.replica; }
  [[nodiscard]] const schedule::Placement& placement() const { return placement_; }
  [[nodiscard]] const fleet::Dialect& dialect() const { return spec_.plan.model().dialect_of(replica()); }
  [[nodiscard]] const fleet::Catalog& catalog() const { return request_.catalog_in(*spec_.snapshot); }
  [[nodiscard]] const api::RequestBody& body() const { return spec_.body ? *spec_.body : *request_.body; }

  // Waits until a replica has room, and gives the load that the call now holds there.
  net::Task<Result<std::unique_ptr<schedule::Lease>>> pick_replica();

  // Whether the present model is asked in another API than the client's.
  [[nodiscard]] bool translates() const { return translation_ != nullptr; }

  // These four are for the replica that was picked last. The body must outlast the Outbound.
  [[nodiscard]] std::unique_ptr<EditedBody> edit_body(const api::BodyChanges& changes = {});
  [[nodiscard]] Outbound outbound(const EditedBody& body);
  [[nodiscard]] Attempt::Terms attempt_terms() const;
  [[nodiscard]] std::unique_ptr<Connection> new_connection(Transport& transport) const;

  // A proxy sent the request on to this fallback. Gives the load there, or null if the replica is gone.
  std::unique_ptr<schedule::Lease> follow_proxy(const fleet::Replica& fallback);

  // Whether to pick again after this attempt, which gave this head and first event for this body.
  bool should_retry(const Attempt& attempt, const ReplyHead& head, std::string_view first, const EditedBody& body);

  // The call that reads this one's prompt on a prefill replica. It is made on first use, with these changes.
  Failover& prefill_call(const api::BodyChanges& changes);
  void stop_splitting() { may_split_ = false; }
  // The next pick may be the same replica again, or none of this model's.
  void keep_replica(std::string_view retry_cause);
  void give_up_model() { spec_.plan.give_up_model(); }
  // Further attempts ask other replicas of the same model for the rest of a stream.
  void continue_stream(api::BodyChanges changes, api::EarlierOutput earlier);

 private:
  [[nodiscard]] const config::Config& config() const { return spec_.snapshot->config; }
  [[nodiscard]] std::optional<config::Priority> priority_to_tell() const;
  [[nodiscard]] std::optional<uint32_t> rank_to_tell() const;
  [[nodiscard]] const api::RequestBody& sent_body() const { return translation_ ? *translation_->body : body(); }
  [[nodiscard]] reasoning::Switch switch_to_write() const;
  [[nodiscard]] bool needs_translating() const;
  net::Task<std::optional<Error>> translate();
  [[nodiscard]] bool is_by_alias() const;
  [[nodiscard]] bool asks_for_usage() const;
  [[nodiscard]] bool has_new_replicas() const;
  [[nodiscard]] schedule::Demand demand();
  [[nodiscard]] std::vector<const fleet::Replica*> fallbacks();
  void offer_prefill_replicas(schedule::Demand& demand) const;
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
  schedule::Placement placement_;
  std::unique_ptr<Failover> prefill_;
  std::unique_ptr<api::Translation> translation_;  // For the present model.
  std::unique_ptr<ByteClaim> translation_claim_;
  api::EarlierOutput earlier_;
  std::string_view retry_cause_;
  bool may_enable_thinking_ = true;
  bool may_name_rank_ = true;
  bool may_split_ = true;
};

}  // namespace reckon::request
