// Which side of each rollout one request is on, the canary or the rest, and what that changes for it.
#pragma once

#include "audit/log.h"
#include "fleet/catalog.h"
#include "rollouts/canary_analysis.h"
#include "store/overrides.h"

namespace reckon::rollouts {

// The rollout's weight as operators have left it.
double weight_of(const config::Rollout& rollout, const store::OperatorOverrides& overrides);

class RolloutAssignment {
 public:
  struct Routing {
    std::optional<config::Policy> policy;  // In place of the configured one.
    std::vector<ReplicaId> avoided;        // The other side's, which serve only if the request's own cannot.
  };

  // The configuration must outlast it.
  RolloutAssignment(const config::Config& config, const store::OperatorOverrides& overrides, uint64_t conversation);

  // Each of these two also notes the rollouts that concern the request.
  std::string_view prompt_text(const std::string& name, Decision& decision);
  Routing route(const fleet::Model& model, std::span<const ReplicaId> candidates, Decision& decision);

  // Counts how the request went, and rolls back what has clearly got worse.
  void record(const Decision& decision, CanaryAnalysis& analysis, store::OperatorOverrides& overrides,
              audit::Log& audit) const;

 private:
  struct Side {
    const config::Rollout* rollout;
    bool is_canary;
    bool concerns = false;
  };

  static void note(Side& side, Decision& decision);

  const config::Config& config_;
  std::vector<Side> sides_;
};

}  // namespace reckon::rollouts
