// Finds the first rule that a request matches.
#pragma once

#include <functional>

#include "api/view.h"
#include "classify/classifier.h"
#include "decision/decision.h"

namespace reckon::rules {

// What is known of a request at once.
struct Facts {
  const api::View& view;
  std::string_view question;
  std::string_view language;
  std::string_view tenant;
  std::function<std::string_view(std::string_view)> header;
};

class RuleMatcher {
 public:
  RuleMatcher() = default;
  RuleMatcher(std::span<const config::Rule> rules, const Facts& facts);

  // What the rules that may still match have yet to know, and whether the guards may have to be waited for.
  [[nodiscard]] bool needs_subject() const;
  [[nodiscard]] bool needs_findings() const;
  [[nodiscard]] bool may_enforce(const config::Guards& guards) const;
  [[nodiscard]] bool may_guard() const;

  // Null if none matches.
  [[nodiscard]] const config::Rule* finish(std::string_view subject, const GuardRecord& findings) const;

 private:
  std::vector<const config::Rule*> candidates_;
  bool is_certain_ = false;  // That one of them will match.
};

// Throws a Failure if the table or a rule names a category that does not exist.
void check_categories(const config::Config& config, const classify::SubjectModel& model);

}  // namespace reckon::rules
