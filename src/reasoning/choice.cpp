#include "reasoning/choice.h"

#include <cmath>

#include "base/text.h"
#include "reasoning/loop/controller.h"

namespace reckon::reasoning {
namespace {

using config::ReasoningMode;

// A score this many times the price gets the family's full effort, and its tiers share the range below.
constexpr double kFullEffortRatio = 1.5;

size_t level_for(const config::Family& family, double score, double price) {
  if (score < price) return 0;
  if (score >= price * kFullEffortRatio) return family.top_level();
  const auto tiers = static_cast<double>(family.top_level() - 1);
  return 1 + static_cast<size_t>(tiers * std::log(score / price) / std::log(kFullEffortRatio));
}

// With the switch at the head of the template, a flip must also pay for reading the whole conversation again.
bool is_worth_a_flip(const ChoiceInputs& inputs, const classify::Prediction& prediction, size_t level, double price) {
  if ((level > 0) == (*inputs.earlier->level > 0)) return false;
  const double lost = static_cast<double>(inputs.view.prompt_tokens) / kReadPerWritten;
  const double surplus = prediction.tokens * (prediction.score() / price - 1);
  return std::abs(surplus) > lost;
}

// Anthropic's older models think only within a budget, which must be under the limit on their output.
std::optional<size_t> fixed_budget_of(const config::Family& family) {
  for (const auto& [path, value] : family.levels.back().fields) {
    if (path == "thinking.budget_tokens") return parse_number<size_t>(value);
  }
  return std::nullopt;
}

}  // namespace

bool is_by_table(const config::Reasoning& settings, ReasoningMode mode, const classify::Subject& subject) {
  return mode == ReasoningMode::kCategory ||
         std::ranges::any_of(settings.categories, [&](const config::Reasoning::Row& row) {
           return !row.category.place.empty() && fold_name(row.category.name) == fold_name(subject.name);
         });
}

bool table_says(const config::Reasoning& settings, const classify::Subject& subject) {
  const std::string wanted = fold_name(subject.name);
  bool thinks = false;
  for (const auto& row : settings.categories) {
    if (fold_name(row.category.name) == wanted) thinks = row.thinks;
  }
  return thinks && !subject.is_everyday;
}

std::optional<Choice> choose_without_reading(const ChoiceInputs& inputs) {
  const auto& [settings, mode, route, view, family, earlier, goes_on, is_clients_choice, is_chore] = inputs;
  if (!route.takes_switch) return Choice{{}, Why::kNoTemplate};
  if (mode == ReasoningMode::kPassthrough) return Choice{{}, Why::kPassthrough};
  if (is_clients_choice && !settings.override_client) return Choice{{}, Why::kClient};
  if (!family.has_switch() || (family.plain_prompts_only && (view.has_system || view.has_tools || view.has_documents)))
    return Choice{{}, Why::kNoSwitch};
  if (view.prefilled) return Choice{{}, Why::kPrefilled};
  if (mode != ReasoningMode::kNever && family.restricts_sampling && view.changes_sampling)
    return Choice{0, Why::kSampling};
  if (mode != ReasoningMode::kNever && view.output_limit <= fixed_budget_of(family))
    return Choice{0, Why::kOutputLimit};
  if (mode == ReasoningMode::kAlways) return Choice{family.top_level(), Why::kConfigured};
  if (mode == ReasoningMode::kNever) return Choice{0, Why::kConfigured};
  if (view.output_limit < settings.min_output_tokens) return Choice{0, Why::kOutputLimit};
  if (earlier && earlier->why == Why::kHeldOut) return earlier;
  if (earlier && earlier->level && goes_on)
    return Choice{earlier->level, view.in_tool_loop ? Why::kToolLoop : Why::kFollowUp};
  // The loop measures what it decides, so it needs no such rule.
  if (is_chore && (mode == ReasoningMode::kCategory || !settings.max_loss)) return Choice{0, Why::kEveryday};
  if (mode == ReasoningMode::kCategory) return std::nullopt;
  if (view.has_tools || view.in_tool_loop) return Choice{{}, Why::kTools};
  if (view.has_media) return Choice{{}, Why::kImages};
  return std::nullopt;
}

Choice choose_by_reading(const ChoiceInputs& inputs, const classify::Reading& reading, double price) {
  const config::Family& family = inputs.family;
  if (is_by_table(inputs.settings, inputs.mode, reading.subject)) {
    return {table_says(inputs.settings, reading.subject) ? family.top_level() : 0,
            reading.subject.is_everyday ? Why::kEveryday : Why::kCategory};
  }
  if (!reading.is_covered) return {{}, Why::kLanguage};
  const size_t level = level_for(family, reading.prediction.score(), price);
  if (level > 0 && static_cast<float>(inputs.view.output_limit) < reading.prediction.tokens)
    return {0, Why::kOutputLimit};
  if (const auto& earlier = inputs.earlier; family.flips_head && earlier && earlier->level && earlier->level != level &&
                                            !is_worth_a_flip(inputs, reading.prediction, level, price)) {
    return {earlier->level, Why::kKeepsCache};
  }
  return {level, Why::kPredicted};
}

bool is_worth_thinking(const config::Reasoning& settings, const classify::Reading& reading) {
  if (settings.mode == ReasoningMode::kAlways || settings.mode == ReasoningMode::kNever)
    return settings.mode == ReasoningMode::kAlways;
  if (is_by_table(settings, settings.mode, reading.subject)) return table_says(settings, reading.subject);
  return reading.prediction.score() >= settings.price;
}

size_t thinking_budget(const api::View& view, const classify::Prediction& prediction, double price) {
  // As many tokens as the gain would pay for, four times over, since lengths vary widely.
  const double worth = 4 * prediction.tokens * std::clamp(prediction.score() / std::max(price, 1e-9), 1.0, 8.0);
  return std::min(static_cast<size_t>(worth), view.output_limit / 4 * 3);
}

}  // namespace reckon::reasoning
