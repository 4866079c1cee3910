// Says in plain words why a request that has ended thought or did not, and where it went.
#pragma once

#include "admin/resources.h"

namespace reckon::admin {

// Looks among the recent decisions, and then in the audit log.
request::Answer explain_past_request(ResourceCall& call);

// Gives {"record": ..., "explanation": [a sentence or two for each part]}. Throws a Failure if the log lacks the id.
std::string explain_from_log(const std::string& audit_path, const std::string& id);

}  // namespace reckon::admin
