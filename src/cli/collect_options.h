// What `calibrate` and a live `eval` share.
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "learn/collect.h"

namespace reckon::cli {

inline std::vector<datasets::Outcome> examine(const config::Config& config, const CollectOptions& options,
                                              const std::string& questions, const std::string& journal) {
  if (!options.family.empty() && config.families.named(options.family) == nullptr) {
    fail(Fault::kBadConfig, "there is no family " + quote(options.family), "",
         suggest(options.family, config.families.names()));
  }
  return learn::collect_outcomes(config,
                                 {parse_url(options.endpoint).or_throw(), environment("RECKON_BACKEND_KEY"),
                                  options.model, options.family, options.concurrency, options.max_tokens, journal},
                                 datasets::read_questions(questions));
}

}  // namespace reckon::cli
