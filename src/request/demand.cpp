#include "request/demand.h"

#include "api/prefix.h"

namespace reckon::request {

schedule::Demand demand_of(const Request& request, const CallSpec& spec, const api::RequestBody& body,
                           const CallRecord& call) {
  const fleet::Model& model = spec.plan.model();
  const api::Route& route = body.route();
  const api::View& view = body.view();
  // The prompt is hashed as the replica will get it, under all else that keeps caches apart.
  const uint64_t owner = request.salt_hash(hash64(model.name()));
  api::Prefix prefix =
      api::read_prefix(route, body.root(), model.family.flips_head ? hash64(call.reasoning, owner) : owner);

  schedule::Demand demand = spec.plan.demand(spec.snapshot->config.retries.attempts);
  demand.tenant = request.decision.tenant;
  demand.priority = request.priority;
  demand.model = hash64(model.name());
  demand.is_prefill = spec.is_prefill;
  demand.weight = request.admission->weight();
  demand.prompt_tokens =
      std::max<size_t>(prefix.blocks.empty() ? 1 : prefix.blocks.back().end,
                       prefix.blocks.size() % api::Prefix::kMostBlocks == 0 ? view.prompt_tokens : 0);
  demand.blocks = std::move(prefix.blocks);
  demand.opening = prefix.opening;
  demand.head = prefix.head;
  demand.session = request.session == 0 ? 0 : Random::mix(request.session ^ owner);
  demand.adapter = model.is_adapter() ? hash64(model.name()) : 0;
  demand.is_later_turn = prefix.is_later_turn;
  demand.streams = view.streams || spec.is_prefill;  // The end of a prefill is as telling as a first token.
  demand.thinks = request.decision.shadow && !spec.reasoning ? model.family.thinks_by_default : call.thinks;
  demand.output_limit = route.api == api::Api::kOther && !route.generates ? 1 : view.output_limit;
  demand.is_background = spec.is_background;
  demand.is_dry_run = request.is_dry_run();
  return demand;
}

}  // namespace reckon::request
