#include "request/flows/flow.h"

namespace reckon::request {

Flow choose_flow(const Request& request) {
  const reasoning::LoopRequest* own = request.reasoning->in_loop();
  if (own == nullptr) return direct;
  return own->plan().action == reasoning::Plan::Action::kDraft ? draft_then_think : measured;
}

}  // namespace reckon::request
