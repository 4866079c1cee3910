// The settings of the reasoning decision, and the rules. docs/reasoning.md explains them.
#pragma once

#include <memory>

#include "config/families.h"
#include "config/guards.h"

namespace reckon::config {

enum class ReasoningMode : uint8_t { kAuto, kAlways, kNever, kCategory, kPassthrough };

// Points of accuracy that a thousand tokens of thinking must gain.
constexpr double kFrugalPrice = 12;
constexpr double kBalancedPrice = 6;
constexpr double kThoroughPrice = 2;

constexpr double kMostMaxLoss = 100;

// A name from the file that can be checked only once the models are loaded.
struct Mention {
  std::string name;
  std::string place;
};

struct Reasoning {
  struct Row {
    Mention category;
    bool thinks;
  };

  ReasoningMode mode = ReasoningMode::kAuto;
  double price = kBalancedPrice;
  std::optional<double> share;  // Of requests that should think. The price then follows the traffic.
  std::vector<Row> categories = {
      {{"math"}, true}, {{"physics"}, true}, {{"chemistry"}, true}};  // The last match counts.
  std::optional<double>
      max_loss;  // In points of accuracy. It starts the loop, which then decides in place of the price.
  double compare = 0.05;
  bool drafts = false;
  Mention judge;  // Empty: the model that is judged.
  bool override_client = false;
  size_t min_output_tokens = 1024;
  double holdout = 0;
  double saturation_factor = 1;  // The most that a saturated fleet multiplies the price by.
};

struct Category {
  std::string name;
  std::vector<std::string> examples;
  double threshold = 0.45;
  bool operator==(const Category&) const = default;
};

struct Rule {
  // All that are set must hold, and a list holds if any of its items does.
  struct Condition {
    std::vector<Mention> subjects;
    std::shared_ptr<const re2::RE2> keywords;
    size_t min_tokens = 0;
    size_t max_tokens = SIZE_MAX;
    std::vector<std::string> languages;
    std::optional<bool> tools;
    std::optional<bool> images;
    std::optional<bool> pii;
    std::vector<Mention> pii_types;
    std::optional<bool> injection;
    std::vector<Mention> tenants;
    std::vector<std::pair<std::string, std::string>> headers;
  };

  std::string name;
  Condition when;
  Mention model;
  bool forces_model = false;  // Also on a client that named another.
  std::optional<ReasoningMode> mode;
  std::string system_prompt;
  Mention prompt;  // One of the named prompts, in place of `system_prompt`.
  std::optional<Action> pii;
  std::optional<Action> injection;

  [[nodiscard]] bool sets_prompt() const { return !system_prompt.empty() || !prompt.name.empty(); }
  [[nodiscard]] bool reads_findings() const { return when.pii || when.injection; }
  [[nodiscard]] Guards adjust(Guards guards) const;
};

// All throw a Failure.
Reasoning read_reasoning(const Node& node);
std::vector<Category> read_categories(const Node& list);
std::vector<Rule> read_rules(const Node& list);
void check_mention(const Mention& mention, const std::vector<std::string>& known, std::string_view kind);

}  // namespace reckon::config
