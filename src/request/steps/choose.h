// Which model gets a request, and whether it should reason. A failover repeats these for another model or fleet.
#pragma once

#include "request/call_spec.h"
#include "request/request.h"

namespace reckon::request {

// The answer to GET /v1/models, which Reckon gives itself.
Answer list_models(Request& request);

// Among the models that the tenant may use in this snapshot.
Result<CallSpec> choose_model(const Request& request, const std::shared_ptr<const Snapshot>& snapshot);

// For the model that the spec's plan has come to. It may wait for the encoder, up to its deadline.
net::Task<> decide_reasoning(Request& request, const CallSpec& spec, Wakeup& wakeup);

}  // namespace reckon::request
