// The formats of vLLM's Semantic Router up to v0.1: with scores inside `categories`, and with `decisions`.
#include "config/families.h"
#include "importers/conversion.h"

namespace reckon::importers {
namespace {

// MMLU-Pro's, which both routers' classifiers are trained on.
constexpr std::string_view kSubjects[] = {
    "biology", "business", "chemistry", "computer_science", "economics", "engineering", "health", "history",
    "law",     "math",     "other",     "philosophy",       "physics",   "psychology"};

const Node* named(const Node& list, const std::string& name) {
  const auto found =
      std::ranges::find(list.items(), fold_name(name), [](const Node& one) { return fold_name(one["name"].text()); });
  return found != list.items().end() ? &*found : nullptr;
}

bool lists(const Node& list, const std::string& name) {
  return std::ranges::count(list.items(), name, &Node::text) > 0;
}

class SemanticRouter {
 public:
  SemanticRouter(const Node& root, Conversion& conversion) : root_(root), in_(conversion), out_(conversion.out) {}

  void run() {
    // The first model is what `auto` means.
    const std::string usual = in_.text(root_["default_model"]);
    if (!usual.empty()) add_model(usual);
    for (const Node& model : root_["model_config"].members()) add_model(model.key());
    for (const Node& endpoint : root_["vllm_endpoints"].items()) {
      for (const Node& model : endpoint["models"].items()) add_model(model.text());
    }
    std::vector<const Node*> decisions;
    for (const Node& decision : root_["decisions"].items()) decisions.push_back(&decision);
    std::ranges::stable_sort(decisions, std::greater(),
                             [&](const Node* one) { return in_.number((*one)["priority"]); });
    for (const Node* decision : decisions) add_decision(*decision);
    for (const Node& category : root_["categories"].items()) add_category(category);
    if (const auto is_on = in_.flag(root_["prompt_guard"]["enabled"]))
      out_["guards"]["injection"] = *is_on ? "block" : "off";
    out_["vsr_compatible"] = true;
    in_.note(root_, "Reckon serves clients itself; to keep Envoy in front, add `ext_proc.listen`");
  }

 private:
  void add_model(const std::string& name) {
    if (!seen_.insert(name).second) return;
    const Node& settings = root_["model_config"][fold_name(name)];
    const bool is_tied = settings["preferred_endpoints"].is_set();
    for (const Node& endpoint : root_["vllm_endpoints"].items()) {
      const bool serves = is_tied ? lists(in_.take(settings["preferred_endpoints"]), in_.text(endpoint["name"]))
                                  : !endpoint["models"].is_set() || lists(endpoint["models"], name);
      if (!serves) continue;
      in_.take(endpoint["name"]);
      in_.take(endpoint["models"]);
      const std::string host = in_.text(endpoint["address"]);
      const bool is_ipv6 = host.find(':') != std::string::npos;
      add_once(in_.model(name)["replicas"],
               concat("http://", is_ipv6 ? "[" + host + "]" : host, ':', in_.text(endpoint["port"])));
    }
    if (!in_.has_model(name))
      return in_.note(settings.is_set() ? in_.take(settings) : root_,
                      concat(quote(name), " has no endpoint, and is left out"));
    YAML::Node model = in_.model(name);
    const Node& family = settings["reasoning_family"];
    if (family.is_set() && config::built_in_families().named(family.text()) != nullptr)
      model["family"] = in_.text(family);
    if (settings["access_key"].is_set()) model["api_key"] = in_.text(settings["access_key"]);
    for (const auto& [theirs, ours] : {std::pair{"prompt_per_1m", "input"}, {"completion_per_1m", "output"}}) {
      if (const auto price = in_.number(settings["pricing"][theirs])) model["cost"][ours] = decimal(*price);
    }
  }

  // False if the category is none that Reckon's classifier knows.
  bool add_subjects(const std::string& name, YAML::Node when) {
    const Node* category = named(root_["categories"], name);
    std::vector<std::string> subjects;
    if (category != nullptr) {
      in_.take((*category)["name"]);
      in_.take((*category)["description"]);
      for (const Node& subject : in_.take((*category)["mmlu_categories"]).items())
        subjects.push_back(fold_name(subject.text()));
    }
    if (subjects.empty()) subjects.push_back(fold_name(name));
    if (std::ranges::any_of(subjects, [](const std::string& one) { return std::ranges::count(kSubjects, one) == 0; }))
      return false;
    for (const std::string& subject : subjects) add_once(when["subject"], subject);
    return true;
  }

  bool add_keywords(const std::string& name, YAML::Node when) {
    const Node* rule = named(root_["keyword_rules"], name);
    if (rule == nullptr || ((*rule)["operator"].is_set() && lower((*rule)["operator"].text()) != "or")) return false;
    for (const std::string_view key : {"name", "operator"}) in_.take((*rule)[key]);
    for (const Node& word : (*rule)["keywords"].items()) add_once(when["keywords"], in_.text(word));
    return true;
  }

  void choose_model(const Node& choice, YAML::Node then) {
    if (choice["model"].is_set() && in_.has_model(choice["model"].text())) then["model"] = in_.text(choice["model"]);
    if (const auto thinks = in_.flag(choice["use_reasoning"])) then["reasoning"] = *thinks ? "always" : "never";
  }

  void add_system_prompt(const Node& text, const Node& is_enabled, const Node& mode, YAML::Node then) {
    const std::string prompt = in_.text(text);
    if (in_.flag(is_enabled) == false || prompt.empty()) return;
    then["system_prompt"] = prompt;
    if (in_.text(mode) != "insert")
      in_.note(text, "it goes before a client's system prompt, and does not replace that");
  }

  void add_rule(std::string name, const YAML::Node& when, const YAML::Node& then) {
    if (then.size() == 0) return;
    while (!rule_names_.insert(name).second) name += "+";
    YAML::Node rule;
    rule["name"] = name;
    rule["when"] = when;
    rule["then"] = YAML::Clone(then);
    out_["rules"].push_back(rule);
  }

  void add_category(const Node& category) {
    if (!category["model_scores"].is_set() && !category["system_prompt"].is_set()) return;
    const std::string name = in_.text(category["name"]);
    YAML::Node when(YAML::NodeType::Map);
    if (!add_subjects(name, when))
      return in_.leave_out(category, concat("Reckon's classifier has no subject ", quote(name)));
    YAML::Node then(YAML::NodeType::Map);
    const auto scores = category["model_scores"].items();
    if (!scores.empty())
      choose_model(*std::ranges::max_element(scores, {}, [&](const Node& one) { return in_.number(one["score"]); }),
                   then);
    add_system_prompt(category["system_prompt"], category["system_prompt_enabled"], category["system_prompt_mode"],
                      then);
    add_rule(name, when, then);
  }

  YAML::Node actions_of(const Node& decision) {
    YAML::Node then(YAML::NodeType::Map);
    if (const auto models = decision["modelrefs"].items(); !models.empty()) choose_model(models[0], then);
    for (const Node& plugin : decision["plugins"].items()) {
      const std::string type = plugin["type"].text();
      const Node& settings = plugin["configuration"];
      if (type != "system_prompt" && type != "pii" && type != "jailbreak") continue;
      in_.take(plugin["type"]);
      if (type == "system_prompt") {
        add_system_prompt(settings["system_prompt"], settings["enabled"], settings["mode"], then);
      } else {
        then[type == "pii" ? "pii" : "injection"] = in_.flag(settings["enabled"]) == false ? "off" : "block";
      }
    }
    return then;
  }

  // A rule of Reckon's needs each of its kinds of condition, and any one value of a kind.
  void add_decision(const Node& decision) {
    const std::string name = in_.text(decision["name"]);
    const bool needs_all = lower(in_.text(decision["rules"]["operator"])) == "and";
    std::vector<YAML::Node> alternatives;
    std::set<std::string> kinds;
    for (const Node& condition : decision["rules"]["conditions"].items()) {
      const std::string kind = in_.text(condition["type"]);
      if (alternatives.empty() || !needs_all) alternatives.emplace_back(YAML::NodeType::Map);
      const bool is_known = kind == "domain"
                                ? add_subjects(in_.text(condition["name"]), alternatives.back())
                                : kind == "keyword" && add_keywords(in_.text(condition["name"]), alternatives.back());
      if (!is_known || (needs_all && !kinds.insert(kind).second))
        return in_.leave_out(decision, concat("a rule cannot say the conditions of ", quote(name)));
    }
    if (alternatives.empty()) return in_.leave_out(decision, quote(name) + " has no conditions");
    in_.take(decision["description"]);
    const YAML::Node then = actions_of(decision);
    for (const YAML::Node& when : alternatives) add_rule(name, when, then);
  }

  const Node& root_;
  Conversion& in_;
  YAML::Node& out_;
  std::set<std::string> seen_;
  std::set<std::string> rule_names_;
};

}  // namespace

void import_semantic_router(const Node& root, Conversion& conversion) { SemanticRouter(root, conversion).run(); }

}  // namespace reckon::importers
