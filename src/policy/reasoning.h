// Decides whether a request should think.
#pragma once

#include <optional>

#include "api/view.h"
#include "classify/subject_model.h"
#include "config/config.h"
#include "decision/decision.h"

namespace reckon::policy {

struct Choice {
  std::optional<bool> thinks;  // Nothing: the request is left as it is.
  Why why;
};

// The choice, if it can be made without knowing the subject. Then the request need not wait for the encoder.
std::optional<Choice> choose_without_subject(const config::Reasoning& settings, const api::Route& route,
                                             const api::View& view, const config::Family& family);

// Whether the request thinks, given its subject. `always` and `never` hold here too.
Choice choose_by_subject(const config::Reasoning& settings, const classify::Subject& subject);

// From 0 to 1: how likely the text is to be of a subject that the table thinks about.
float reasoning_score(const config::Reasoning& settings, const classify::SubjectModel& model,
                      const classify::Subject& subject);

// Throws a Failure if the configured table names a category that the model lacks.
void check_categories(const config::Reasoning& settings, const classify::SubjectModel& model);

}  // namespace reckon::policy
