#include "router/canaries.h"

#include "base/log.h"

namespace reckon::router {

double weight_of(const config::Rollout& rollout, const store::Orders& orders) {
  const std::string order = orders.get(rollout.key);
  return parse_number<double>(std::string_view(order).substr(0, order.find(' '))).value_or(rollout.weight);
}

Canaries::Canaries(Router& router, const config::Config& config, uint64_t conversation)
    : router_(router), config_(config) {
  for (const config::Rollout& rollout : config.rollouts)
    sides_.push_back({&rollout, policy::is_in_canary(rollout, weight_of(rollout, router.orders), conversation)});
}

void Canaries::note(Side& side, Decision& decision) {
  if (!std::exchange(side.concerns, true)) decision.rollouts.emplace_back(side.rollout->name, side.is_canary);
}

std::string_view Canaries::prompt_text(const std::string& name, Decision& decision) {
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

// If a side's own replicas have all been tried or are down, the other's serve.
void Canaries::steer(schedule::Demand& demand, const fleet::Model& model, Decision& decision) {
  for (Side& side : sides_) {
    const config::Rollout& rollout = *side.rollout;
    const std::string pool = fold_name(rollout.pool.name);
    const auto is_in_pool = [&](ReplicaId replica) { return model.pools.at(replica) == pool; };
    if (!rollout.policy && std::ranges::none_of(model.replicas, is_in_pool)) continue;
    note(side, decision);
    if (rollout.policy && side.is_canary) demand.policy = rollout.policy;
    if (!rollout.policy)
      std::ranges::copy_if(demand.candidates, std::back_inserter(demand.shunned),
                           [&](ReplicaId id) { return is_in_pool(id) != side.is_canary; });
  }
}

void Canaries::judge(const Decision& decision) const {
  for (const Side& side : sides_) {
    const config::Rollout& rollout = *side.rollout;
    const auto worse = side.concerns ? router_.trials.record(rollout, side.is_canary, decision) : std::nullopt;
    if (!worse || weight_of(rollout, router_.orders) == 0) continue;
    log::warn(concat("rolling back ", quote(rollout.name), ", whose ", *worse, " got worse"));
    router_.audit.record(audit::begin_event("admin")
                             .field("by", "reckon")
                             .field("action", "rollback")
                             .field("target", rollout.name)
                             .field("why", *worse)
                             .end_object()
                             .take());
    router_.orders.give({rollout.key}, concat("0 ", *worse));
  }
}

}  // namespace reckon::router
