// Prepares a request and picks its replica without sending, counting or remembering it, and says what happened.
#pragma once

#include "request/request.h"

namespace reckon::request {

struct DryRunInput {
  net::Head head;
  std::string body;
  DryRun terms;
  uint64_t random = 0;
  Duration patience;  // For the encoder's reading of the whole question.
};

// One JSON object: the decision, what the classifiers found, and the edits or Reckon's own answer.
net::Task<std::string> explain(Router& router, Executor& executor, const DryRunInput& input);

// A chat request with this one message.
std::string chat_request(std::string_view text, std::string_view model);

}  // namespace reckon::request
