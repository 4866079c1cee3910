// Asks an endpoint each question without thinking and with it, and grades the replies.
#pragma once

#include "config/config.h"
#include "learn/grade.h"
#include "learn/outcomes.h"

namespace reckon::learn {

struct Examination {
  Url endpoint;
  std::string api_key;
  std::string model;   // Empty: the first that the endpoint lists.
  std::string family;  // Empty: detected.
  size_t concurrency;
  size_t max_tokens;
  std::string journal;  // Each outcome is added as it comes, and those that are there already are not asked again.
};

// Throws a Failure if a question cannot be asked. What was answered until then is in the journal.
std::vector<Outcome> collect_outcomes(const config::Config& config, const Examination& examination,
                                      const std::vector<Question>& questions);

}  // namespace reckon::learn
