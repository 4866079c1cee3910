// The guards' settings. docs/guards.md explains them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/limits.h"

namespace reckon::config {

class Node;

enum class Action : uint8_t { kOff, kFlag, kMask, kBlock };

// What a user adds to the built-in patterns, and takes from all findings.
struct PiiPatterns {
  struct Pattern {
    std::string type;
    std::string regex;
    std::string cue;  // If not empty, it must match shortly before.
    bool operator==(const Pattern&) const = default;
  };

  std::vector<Pattern> added;
  std::vector<std::string> allowed;  // Regular expressions for a whole value, in any letter case.
  bool operator==(const PiiPatterns&) const = default;
};

struct PiiType {
  std::string name;
  std::optional<Action> action;
  std::optional<double> threshold;
  std::string place;  // In the file, for a complaint once the types are known.
};

struct Guards {
  Action pii = Action::kFlag;
  double pii_threshold = 0.5;
  std::vector<PiiType> types = {{"ORGANIZATION", Action::kOff}, {"USERNAME", Action::kOff}};  // The last match counts.
  PiiPatterns patterns;
  bool restore = true;

  Action injection = Action::kFlag;
  double injection_threshold = 0.5;
  double system_threshold = 0.95;

  size_t budget = 128 * kKiB;
  size_t flag_budget = 4 * kKiB;
  bool refuse_unchecked = false;
  Duration deadline = 30s;

  // Off for a finding that is below its type's threshold.
  [[nodiscard]] Action action_for(std::string_view type, float score) const;
  [[nodiscard]] Action strongest() const;
  [[nodiscard]] bool enforces() const { return strongest() > Action::kFlag; }
  // For whoever asks what there is to find, also of a guard that is off.
  [[nodiscard]] Guards at_least_flagging() const;
};

// All three throw a Failure.
Guards read_guards(const Node& node);
Action read_action(const Node& node, bool can_mask);
std::string read_regex(const Node& node);

}  // namespace reckon::config
