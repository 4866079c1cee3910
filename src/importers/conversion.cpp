#include "importers/conversion.h"

#include <re2/re2.h>

#include "importers/importer.h"

namespace reckon::importers {

const Node& Conversion::take(const Node& node) {
  if (node.is_set()) taken_.insert(&node);
  return node;
}

// Reckon would replace ${NAME} from the environment, where the other router took it as it stands.
std::string Conversion::text(const Node& node) {
  std::string value = node.is_set() ? take(node).text() : "";
  RE2::GlobalReplace(&value, R"(\$\{)", "$${");
  return value;
}

std::optional<bool> Conversion::flag(const Node& node) {
  return node.is_set() ? std::optional(take(node).flag()) : std::nullopt;
}

bool Conversion::has_model(const std::string& name) const {
  const YAML::Node models = out["models"];
  return models && std::any_of(models.begin(), models.end(),
                               [&](const YAML::Node& one) { return one["name"].as<std::string>("") == name; });
}

YAML::Node Conversion::model(const std::string& name) {
  for (const YAML::Node& known : out["models"]) {
    if (!name.empty() && known["name"].as<std::string>("") == name) return known;
  }
  YAML::Node added(YAML::NodeType::Map);
  if (!name.empty()) added["name"] = name;
  out["models"].push_back(added);
  return added;
}

bool Conversion::has_taken_any(const Node& node) const {
  return taken_.contains(&node) ||
         std::ranges::any_of(node.children(), [&](const Node& child) { return has_taken_any(child); });
}

void Conversion::note_untaken(const Node& node) {
  if (!node.is_set() || taken_.contains(&node)) return;
  if (!has_taken_any(node)) return note(node, "not carried over");
  for (const Node& child : node.children()) note_untaken(child);
}

std::vector<std::string> Conversion::take_notes(const Node& root) {
  for (const Node& section : root.members()) note_untaken(section);
  return std::move(notes_);
}

void add_once(YAML::Node list, const std::string& item) {
  if (std::none_of(list.begin(), list.end(), [&](const YAML::Node& known) { return known.Scalar() == item; }))
    list.push_back(item);
}

std::string decimal(double number) {
  char digits[400];
  return {digits,
          std::to_chars(digits, std::end(digits), std::round(number * 1e9) / 1e9, std::chars_format::fixed).ptr};
}

Imported import_config(const std::string& text, const std::string& path) {
  const Node root = Node::parse_foreign(text, path);
  Conversion conversion;
  conversion.out["version"] = 1;
  if (std::ranges::count(root.members(), "model_list", &Node::key) > 0) {
    import_litellm(root, conversion);
  } else if (root["vllm_endpoints"].is_set() || root["model_config"].is_set()) {
    import_semantic_router(root, conversion);
  } else {
    fail(Fault::kBadInput, "cannot import " + path,
         "it has neither LiteLLM's `model_list` nor the Semantic Router's `vllm_endpoints`",
         "name the file that lists the models; the Semantic Router's format from v0.3 on is not read");
  }
  if (!std::as_const(conversion.out)["models"])
    conversion.note(root, "no model was carried over, so add one under `models`");
  return {YAML::Dump(conversion.out) + "\n", conversion.take_notes(root)};
}

}  // namespace reckon::importers
