// What the guards do about their findings.
#pragma once

#include "classify/scan.h"
#include "decision/decision.h"
#include "guards/masking.h"

namespace reckon::guards {

bool is_attempt(const config::Guards& guards, api::Origin origin, const classify::Findings& findings);

// What was found, with `origins` giving each text's.
GuardRecord summarize(const config::Guards& guards, std::span<const api::Origin> origins,
                      const classify::Scan::Results& results);

struct Enforcement {
  std::optional<Error> refusal;
  std::optional<std::string> body;  // If it has changed.
  GuardEffect effect = GuardEffect::kNone;
};

// For guards that mask or block. `results` has a text for each message of `body`.
Enforcement enforce(const config::Guards& guards, std::string_view body, const api::MessageTexts& texts,
                    const classify::Scan::Results& results, Placeholders& placeholders, Pseudonyms& pseudonyms);

Error guard_unavailable();
Error too_many_texts();

// Throws a Failure if the settings name a type that nothing finds, or need heads that the models lack.
void check_guards(const config::Config& config, const classify::Classifier& classifier,
                  const classify::Patterns& patterns);

}  // namespace reckon::guards
