#include "request/flows/flow.h"

namespace reckon::request {

Flow choose_flow(const Request& request) {
  const bool uses_cache = request.config().cache.mode != config::CacheMode::kOff && request.route().takes_switch;
  return uses_cache ? from_cache : choose_model_flow(request);
}

Flow choose_model_flow(const Request& request) {
  const reasoning::LoopRequest* own = request.reasoning->in_loop();
  if (own == nullptr) return direct;
  return own->plan().action == reasoning::Plan::Action::kDraft ? draft_then_think : measured;
}

}  // namespace reckon::request
