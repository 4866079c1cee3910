#include "config/reasoning.h"

#include <re2/re2.h>

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kMostRules = 1024;
constexpr size_t kMostExamples = 1024;

ReasoningMode read_mode(const Node& node) {
  const size_t choice =
      node.choice({"auto", "always", "never", "category", "passthrough", "on", "true", "off", "false"});
  if (choice < 5) return static_cast<ReasoningMode>(choice);
  return choice < 7 ? ReasoningMode::kAlways : ReasoningMode::kNever;
}

Mention mention(const Node& node) { return node.is_set() ? Mention{node.text(), node.place()} : Mention(); }

std::vector<Mention> mentions(const Node& list) {
  std::vector<Mention> all;
  for (const Node& item : list.items()) all.push_back(mention(item));
  return all;
}

std::optional<bool> read_flag(const Node& node) { return node.is_set() ? std::optional(node.flag()) : std::nullopt; }

// Whole words in any letter case. Scripts without spaces have no edges to ask for.
std::shared_ptr<const RE2> read_keywords(const Node& list) {
  const auto edge = [](char c) { return is_letter(c) || is_digit(c) ? "\\b" : ""; };
  std::vector<std::string> parts;
  for (const Node& item : list.items()) {
    const std::string word = item.text();
    if (word.empty()) item.reject("the keyword is empty", "remove it");
    parts.push_back(concat(edge(word.front()), RE2::QuoteMeta(word), edge(word.back())));
  }
  if (parts.empty()) return nullptr;
  auto keywords = std::make_shared<RE2>("(?i)" + join(parts, "|"), RE2::Quiet);
  if (!keywords->ok()) list.reject(keywords->error(), "split the keywords over several rules");
  return keywords;
}

Rule::Condition read_condition(const Node& node) {
  node.allow({"subject", "keywords", "min_tokens", "max_tokens", "language", "tools", "images", "pii", "pii_types",
              "injection", "tenant", "headers"});
  Rule::Condition when{.subjects = mentions(node["subject"]),
                       .keywords = read_keywords(node["keywords"]),
                       .tools = read_flag(node["tools"]),
                       .images = read_flag(node["images"]),
                       .pii = read_flag(node["pii"]),
                       .pii_types = mentions(node["pii_types"]),
                       .injection = read_flag(node["injection"]),
                       .tenants = mentions(node["tenant"])};
  if (!when.pii_types.empty()) when.pii = when.pii.value_or(true);
  node["min_tokens"].read(when.min_tokens, 0, kMany);
  node["max_tokens"].read(when.max_tokens, when.min_tokens, kMany);
  const std::vector<std::string> codes{"en", "de", "fr", "es", "it", "pt", "nl", "pl", "tr", "id",   "vi",
                                       "ru", "el", "ar", "he", "hi", "th", "zh", "ja", "ko", "other"};
  for (const Node& item : node["language"].items()) when.languages.push_back(codes[item.choice(codes)]);
  for (const Node& header : node["headers"].members()) when.headers.emplace_back(lower(header.key()), header.text());
  return when;
}

Rule read_rule(const Node& node) {
  node.allow({"name", "when", "then"});
  Rule rule{node.require("name", "add a name, which the decision will show").text(), read_condition(node["when"])};
  const Node& then = node.require("then", "say what it does, like `then: {reasoning: never}`");
  then.allow({"model", "force_model", "reasoning", "system_prompt", "prompt", "pii", "injection"});
  rule.model = mention(then["model"]);
  then["force_model"].read(rule.forces_model);
  if (then["reasoning"].is_set()) rule.mode = read_mode(then["reasoning"]);
  then["system_prompt"].read(rule.system_prompt);
  rule.prompt = mention(then["prompt"]);
  if (then["pii"].is_set()) rule.pii = read_action(then["pii"], /*can_mask=*/true);
  if (then["injection"].is_set()) rule.injection = read_action(then["injection"], /*can_mask=*/false);
  return rule;
}

}  // namespace

Guards Rule::adjust(Guards guards) const {
  guards.pii = pii.value_or(guards.pii);
  guards.injection = injection.value_or(guards.injection);
  return guards;
}

Reasoning read_reasoning(const Node& node) {
  node.allow({"mode", "price", "share", "categories", "override_client", "min_output_tokens", "holdout",
              "saturation_factor", "max_loss", "compare", "drafts", "judge"});
  Reasoning reasoning;
  if (node["mode"].is_set()) reasoning.mode = read_mode(node["mode"]);
  if (const Node& price = node["price"]; price.is_set() && is_letter(price.text()[0])) {
    constexpr double kNamed[] = {kFrugalPrice, kBalancedPrice, kThoroughPrice};
    reasoning.price = kNamed[price.choice({"frugal", "balanced", "thorough"})];
  } else {
    price.read(reasoning.price, 0, 1000);
  }
  if (node["share"].is_set()) node["share"].read(reasoning.share.emplace(), 0, 1);
  if (reasoning.share && node["price"].is_set()) node["share"].reject("`share` sets the price", "keep one of the two");
  for (const Node& row : node["categories"].members())
    reasoning.categories.push_back({{row.key(), row.place()}, row.flag()});
  if (node["max_loss"].is_set()) node["max_loss"].read(reasoning.max_loss.emplace(), 0, kMostMaxLoss);
  node["compare"].read(reasoning.compare, 0.001, 1);
  if (node["drafts"].is_set()) reasoning.drafts = node["drafts"].choice({"off", "false", "auto"}) == 2;
  reasoning.judge = mention(node["judge"]);
  node["override_client"].read(reasoning.override_client);
  node["min_output_tokens"].read(reasoning.min_output_tokens, 0, kMany);
  node["holdout"].read(reasoning.holdout, 0, 0.5);
  node["saturation_factor"].read(reasoning.saturation_factor, 1, 10);
  return reasoning;
}

std::vector<Category> read_categories(const Node& list) {
  std::vector<Category> categories;
  size_t examples = 0;
  for (const Node& node : list.items()) {
    node.allow({"name", "examples", "threshold"});
    Category category{node.require("name", "add a name for rules to refer to").text()};
    for (const Node& example : node["examples"].items()) category.examples.push_back(example.text());
    if (category.examples.empty()) node.reject("it has no examples", "list a few prompts that belong to it");
    examples += category.examples.size();
    if (examples > kMostExamples)
      node.reject(concat("there are over ", kMostExamples, " examples"), "use `reckon train`");
    node["threshold"].read(category.threshold, 0, 1);
    categories.push_back(std::move(category));
  }
  return categories;
}

std::vector<Rule> read_rules(const Node& list) {
  std::vector<Rule> rules;
  for (const Node& node : list.items()) {
    Rule rule = read_rule(node);
    if (std::ranges::count(rules, rule.name, &Rule::name) > 0)
      node["name"].reject("this name is used twice", "change one");
    if (rules.size() == kMostRules) node.reject(concat("there are over ", kMostRules, " rules"), "join some");
    rules.push_back(std::move(rule));
  }
  return rules;
}

void check_mention(const Mention& mention, const std::vector<std::string>& known, std::string_view kind) {
  if (mention.place.empty() || std::ranges::count(known, fold_name(mention.name), fold_name) > 0) return;
  fail(Fault::kBadConfig, mention.place, concat("there is no such ", kind),
       known.empty() ? "define it first" : suggest(mention.name, known));
}

}  // namespace reckon::config
