#include "rollouts/assignment.h"

#include "base/log.h"

namespace reckon::rollouts {

double weight_of(const config::Rollout& rollout, const store::OperatorOverrides& overrides) {
  const std::string value = overrides.get(rollout.key);
  return parse_number<double>(std::string_view(value).substr(0, value.find(' '))).value_or(rollout.weight);
}

RolloutAssignment::RolloutAssignment(const config::Config& config, const store::OperatorOverrides& overrides,
                                     uint64_t conversation)
    : config_(config) {
  for (const config::Rollout& rollout : config.rollouts)
    sides_.push_back({&rollout, is_in_canary(rollout, weight_of(rollout, overrides), conversation)});
}

void RolloutAssignment::note(Side& side, Decision& decision) {
  if (!std::exchange(side.concerns, true)) decision.rollouts.emplace_back(side.rollout->name, side.is_canary);
}

std::string_view RolloutAssignment::prompt_text(const std::string& name, Decision& decision) {
  const auto& [folded, prompt] = *config_.prompts.find(fold_name(name));
  std::string version = prompt.current;
  for (Side& side : sides_) {
    if (side.rollout->prompt != folded) continue;
    if (side.is_canary) version = side.rollout->version;
    note(side, decision);
  }
  decision.prompt = concat(name, "@", version);
  return prompt.versions.at(version);
}

RolloutAssignment::Routing RolloutAssignment::route(const fleet::Model& model, std::span<const ReplicaId> candidates,
                                                    Decision& decision) {
  Routing routing;
  for (Side& side : sides_) {
    const config::Rollout& rollout = *side.rollout;
    const std::string pool = fold_name(rollout.pool.name);
    const auto is_in_pool = [&](ReplicaId replica) { return model.pools.at(replica) == pool; };
    if (!rollout.policy && std::ranges::none_of(model.replicas, is_in_pool)) continue;
    note(side, decision);
    if (rollout.policy && side.is_canary) routing.policy = rollout.policy;
    if (!rollout.policy)
      std::ranges::copy_if(candidates, std::back_inserter(routing.avoided),
                           [&](ReplicaId id) { return is_in_pool(id) != side.is_canary; });
  }
  return routing;
}

void RolloutAssignment::record(const Decision& decision, CanaryAnalysis& analysis, store::OperatorOverrides& overrides,
                               audit::Log& audit) const {
  for (const Side& side : sides_) {
    const config::Rollout& rollout = *side.rollout;
    const auto worse = side.concerns ? analysis.record(rollout, side.is_canary, decision) : std::nullopt;
    if (!worse || weight_of(rollout, overrides) == 0) continue;
    log::warn(concat("rolling back ", quote(rollout.name), ", whose ", *worse, " got worse"));
    audit.record(audit::begin_event("admin")
                     .field("by", "reckon")
                     .field("action", "rollback")
                     .field("target", rollout.name)
                     .field("why", *worse)
                     .end_object()
                     .take());
    overrides.set({rollout.key}, concat("0 ", *worse));
  }
}

}  // namespace reckon::rollouts
