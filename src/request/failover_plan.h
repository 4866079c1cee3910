// Where one request may go: its model's replicas in turn, and then those of each fallback.
#pragma once

#include "base/error.h"
#include "fleet/catalog.h"
#include "schedule/scheduler.h"

namespace reckon::request {

class FailoverPlan {
 public:
  struct Needs {
    size_t tokens = 0;
    bool tools = false;
    bool images = false;
  };

  struct Target {
    std::string model;  // Empty or "auto" for Reckon's choice.
    Needs needs;
    bool names_stored_response = false;
    std::optional<ReplicaId> owner;  // Of that response, if it is remembered.
    std::string preferred;           // For Reckon's choice, if it fits.
    bool is_forced = false;          // By a rule: no other model may get the request.
  };

  // The catalog must outlast it. Fails if there is no such model.
  static Result<FailoverPlan> make(const fleet::Catalog& catalog, Target target);

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] const fleet::Model& model() const { return *visited_.back(); }
  [[nodiscard]] bool stays_on_model() const { return stays_; }
  [[nodiscard]] bool has_fallen_back() const { return visited_.size() > 1 && !is_searching(); }

  // Nobody remembers which replica holds the stored response, so each is asked until one does not answer 404.
  [[nodiscard]] bool is_searching() const { return target_.names_stored_response && !target_.owner; }

  // The replicas of the model that are still worth trying, after `most_attempts` of them at most.
  [[nodiscard]] schedule::Demand demand(size_t most_attempts) const;
  [[nodiscard]] bool can_go_on(size_t most_attempts) const;

  void mark_tried(ReplicaId replica);
  void try_again(ReplicaId replica);            // The attempt failed for a reason that is not the replica's.
  void mark_reached() { reached_any_ = true; }  // Replicas that are down could now only give a worse answer.
  bool move_to_next_model();
  void stay_on_model() { stays_ = true; }
  void give_up_model() { tried_ = model().replicas; }
  // The same model's prefill replicas, with none tried.
  [[nodiscard]] FailoverPlan for_prefill() const;

 private:
  static constexpr size_t kMostSearched = 64;

  FailoverPlan(const fleet::Catalog& catalog, Target target, const fleet::Model& first)
      : catalog_(&catalog), target_(std::move(target)), visited_{&first} {}

  [[nodiscard]] const fleet::Model* next_model() const;

  const fleet::Catalog* catalog_;
  Target target_;
  std::vector<const fleet::Model*> visited_;
  std::vector<ReplicaId> tried_;
  bool reached_any_ = false;
  bool stays_ = false;
  bool is_prefill_ = false;
};

}  // namespace reckon::request
