// Asks an endpoint each question without thinking and with it, and grades the replies.
#pragma once

#include "config/config.h"
#include "datasets/outcomes.h"
#include "datasets/questions.h"

namespace reckon::learn {

struct CollectSettings {
  Url endpoint;
  std::string api_key;
  std::string model;   // Empty: the first that the endpoint lists.
  std::string family;  // Empty: detected.
  size_t concurrency;
  size_t max_tokens;
  std::string journal;  // Each outcome is added as it comes, and those that are there already are not asked again.
};

// Throws a Failure if a question cannot be asked. What was answered until then is in the journal.
std::vector<datasets::Outcome> collect_outcomes(const config::Config& config, const CollectSettings& settings,
                                                const std::vector<datasets::Question>& questions);

}  // namespace reckon::learn
