#include "config/guards.h"

#include <re2/re2.h>

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kMostPatterns = 256;
constexpr size_t kMostAllowed = 4096;
constexpr size_t kLongestType = 40;

// It goes into placeholders and labels, so it is kept plain.
std::string type_name(const Node& node, std::string_view given) {
  std::string name = fold_name(given);
  for (char& c : name) c = is_letter(c) ? static_cast<char>(c & ~0x20) : c;
  const bool plain = std::ranges::all_of(name, [](char c) { return is_letter(c) || is_digit(c) || c == '_'; });
  if (!plain || name.empty() || name.size() > kLongestType) {
    node.reject(quote(given) + " cannot name a type", concat("use up to ", kLongestType, " letters, digits and _"));
  }
  return name;
}

// `pii: mask` is short for `pii: {action: mask}`.
const Node& expand(const Node& node, const std::vector<std::string>& keys, std::optional<Action>& action,
                   bool can_mask) {
  static const Node nothing;
  if (!node.is_text()) node.allow(keys);
  if (const Node& given = node.is_text() ? node : node["action"]; given.is_set()) action = read_action(given, can_mask);
  return node.is_text() ? nothing : node;
}

void read_patterns(const Node& pii, PiiPatterns& patterns) {
  for (const Node& node : pii["patterns"].items()) {
    node.allow({"type", "regex", "cue"});
    if (patterns.added.size() == kMostPatterns)
      node.reject(concat("there are over ", kMostPatterns, " patterns"), "join some with |");
    patterns.added.push_back({type_name(node, node.require("type", "name what it finds, like EMPLOYEE_ID").text()),
                              read_regex(node.require("regex", "add a regular expression")),
                              node["cue"].is_set() ? read_regex(node["cue"]) : ""});
  }
  for (const Node& node : pii["allow"].items()) patterns.allowed.push_back(RE2::QuoteMeta(node.text()));
  for (const Node& node : pii["allow_patterns"].items()) patterns.allowed.push_back(read_regex(node));
  if (patterns.allowed.size() > kMostAllowed)
    pii.reject(concat("it allows over ", kMostAllowed, " values"), "use allow_patterns");
}

void read_pii(const Node& given, Guards& guards) {
  std::optional<Action> action;
  const Node& node =
      expand(given, {"action", "threshold", "types", "patterns", "allow", "allow_patterns", "restore"}, action, true);
  guards.pii = action.value_or(guards.pii);
  node["threshold"].read(guards.pii_threshold, 0.2, 1);
  node["restore"].read(guards.restore);
  for (const Node& row : node["types"].members()) {
    PiiType& type = guards.types.emplace_back(PiiType{.name = type_name(row, row.key()), .place = row.place()});
    const Node& threshold = expand(row, {"action", "threshold"}, type.action, true)["threshold"];
    if (threshold.is_set()) threshold.read(type.threshold.emplace(), 0.2, 1);
  }
  read_patterns(node, guards.patterns);
}

}  // namespace

Action read_action(const Node& node, bool can_mask) {
  const std::string word = lower(node.text());
  if (word == "false" || word == "no") return Action::kOff;  // Tools that write YAML 1.1 turn `off` into these.
  if (can_mask) return static_cast<Action>(node.choice({"off", "flag", "mask", "block"}));
  const size_t choice = node.choice({"off", "flag", "block"});
  return choice == 2 ? Action::kBlock : static_cast<Action>(choice);
}

std::string read_regex(const Node& node) {
  const RE2 regex(node.text(), RE2::Quiet);
  if (!regex.ok()) node.reject(regex.error(), "write a regular expression in RE2's syntax, in single quotes");
  return regex.pattern();
}

Guards read_guards(const Node& node) {
  node.allow({"pii", "injection", "budget", "flag_budget", "unchecked", "deadline"});
  Guards guards;
  read_pii(node["pii"], guards);
  std::optional<Action> action;
  const Node& injection = expand(node["injection"], {"action", "threshold", "system_threshold"}, action, false);
  guards.injection = action.value_or(guards.injection);
  injection["threshold"].read(guards.injection_threshold, 0.001, 1);
  guards.system_threshold = std::max(guards.system_threshold, guards.injection_threshold);
  injection["system_threshold"].read(guards.system_threshold, 0.001, 1);
  node["budget"].read_bytes(guards.budget, 0, 64 * kMiB);
  node["flag_budget"].read_bytes(guards.flag_budget, 0, kMiB);
  if (node["unchecked"].is_set()) guards.refuse_unchecked = node["unchecked"].choice({"allow", "refuse"}) == 1;
  node["deadline"].read(guards.deadline);
  return guards;
}

Action Guards::action_for(std::string_view type, float score) const {
  Action action = pii;
  double threshold = pii_threshold;
  for (const PiiType& row : types) {
    if (row.name != type) continue;
    action = row.action.value_or(pii);
    threshold = row.threshold.value_or(pii_threshold);
  }
  return score >= threshold ? action : Action::kOff;
}

Guards Guards::at_least_flagging() const {
  Guards guards = *this;
  guards.pii = std::max(pii, Action::kFlag);
  guards.injection = std::max(injection, Action::kFlag);
  return guards;
}

Action Guards::strongest() const {
  Action action = std::max(pii, injection);
  for (const PiiType& type : types) action = std::max(action, type.action.value_or(pii));
  return action;
}

}  // namespace reckon::config
