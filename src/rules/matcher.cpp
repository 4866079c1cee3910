#include "rules/matcher.h"

#include <re2/re2.h>

#include "base/text.h"

namespace reckon::rules {
namespace {

using config::Mention;
using config::Rule;

bool names(const std::vector<Mention>& list, std::string_view name) {
  return list.empty() ||
         std::ranges::any_of(list, [&](const Mention& one) { return fold_name(one.name) == fold_name(name); });
}

bool agrees(std::optional<bool> wanted, bool value) { return wanted.value_or(value) == value; }

bool may_match(const Rule::Condition& when, const Facts& facts) {
  const auto has_header = [&](const auto& wanted) {
    const std::string_view value = facts.header(wanted.first);
    return wanted.second == "*" ? !value.empty() : same_ignoring_case(value, wanted.second);
  };
  return facts.view.prompt_tokens >= when.min_tokens && facts.view.prompt_tokens <= when.max_tokens &&
         agrees(when.tools, facts.view.has_tools) && agrees(when.images, facts.view.has_media) &&
         names(when.tenants, facts.tenant) &&
         (when.languages.empty() || std::ranges::count(when.languages, facts.language) > 0) &&
         std::ranges::all_of(when.headers, has_header) &&
         (!when.keywords || RE2::PartialMatch(facts.question, *when.keywords));
}

}  // namespace

RuleMatcher::RuleMatcher(std::span<const Rule> rules, const Facts& facts) {
  for (const Rule& rule : rules) {
    if (!may_match(rule.when, facts)) continue;
    candidates_.push_back(&rule);
    is_certain_ = rule.when.subjects.empty() && !rule.reads_findings();
    if (is_certain_) break;
  }
}

bool RuleMatcher::needs_subject() const {
  return std::ranges::any_of(candidates_, [](const Rule* rule) { return !rule->when.subjects.empty(); });
}

bool RuleMatcher::needs_findings() const { return std::ranges::any_of(candidates_, &Rule::reads_findings); }

bool RuleMatcher::may_enforce(const config::Guards& guards) const {
  return (!is_certain_ && guards.enforces()) ||
         std::ranges::any_of(candidates_, [&](const Rule* rule) { return rule->adjust(guards).enforces(); });
}

bool RuleMatcher::may_guard() const {
  return std::ranges::any_of(candidates_,
                             [](const Rule* rule) { return rule->reads_findings() || rule->pii || rule->injection; });
}

const Rule* RuleMatcher::finish(std::string_view subject, const GuardRecord& findings) const {
  for (const Rule* rule : candidates_) {
    const Rule::Condition& when = rule->when;
    const bool has_pii =
        std::ranges::any_of(findings.pii, [&](const auto& found) { return names(when.pii_types, found.first); });
    if (names(when.subjects, subject) && agrees(when.pii, has_pii) && agrees(when.injection, findings.injection))
      return rule;
  }
  return nullptr;
}

void check_categories(const config::Config& config, const classify::SubjectModel& model) {
  std::vector<std::string> known = model.subjects();
  for (const config::Category& category : config.classifier.categories) known.push_back(category.name);
  for (const auto& row : config.reasoning.categories) config::check_mention(row.category, known, "category");
  for (const Rule& rule : config.rules) {
    for (const Mention& subject : rule.when.subjects) config::check_mention(subject, known, "category");
  }
}

}  // namespace reckon::rules
