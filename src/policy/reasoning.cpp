#include "policy/reasoning.h"

#include "base/text.h"

namespace reckon::policy {
namespace {

using config::ReasoningMode;

bool table_says(const config::Reasoning& settings, std::string_view category) {
  const std::string wanted = fold_name(category);
  bool thinks = false;
  for (const auto& row : settings.categories) {
    if (fold_name(row.category) == wanted) thinks = row.thinks;
  }
  return thinks;
}

std::optional<Choice> configured_choice(ReasoningMode mode) {
  if (mode != ReasoningMode::kAlways && mode != ReasoningMode::kNever) return std::nullopt;
  return Choice{mode == ReasoningMode::kAlways, Why::kConfigured};
}

}  // namespace

std::optional<Choice> choose_without_subject(const config::Reasoning& settings, const api::Route& route,
                                             const api::View& view, const config::Family& family) {
  if (!route.takes_switch) return Choice{{}, Why::kNoTemplate};
  if (settings.mode == ReasoningMode::kPassthrough) return Choice{{}, Why::kPassthrough};
  if (view.client_reasoning && !settings.override_client) return Choice{{}, Why::kClient};
  if (!family.has_switch()) return Choice{{}, Why::kNoSwitch};
  if (view.prefilled) return Choice{{}, Why::kPrefilled};
  return configured_choice(settings.mode);
}

Choice choose_by_subject(const config::Reasoning& settings, const classify::Subject& subject) {
  if (const auto configured = configured_choice(settings.mode)) return *configured;
  if (subject.is_everyday) return {false, Why::kEveryday};
  return {table_says(settings, subject.name), Why::kCategory};
}

float reasoning_score(const config::Reasoning& settings, const classify::SubjectModel& model,
                      const classify::Subject& subject) {
  float score = 0;
  for (size_t i = 0; i < model.labels.size(); ++i)
    score += table_says(settings, model.labels[i]) ? subject.probabilities[i] : 0;
  return std::min(score, 1.0F);
}

void check_categories(const config::Reasoning& settings, const classify::SubjectModel& model) {
  const std::vector<std::string> known = model.subjects();
  for (const auto& row : settings.categories) {
    if (!row.place.empty() && std::ranges::count(known, fold_name(row.category), fold_name) == 0) {
      fail(Fault::kBadConfig, row.place, "there is no such category", suggest(row.category, known));
    }
  }
}

}  // namespace reckon::policy
