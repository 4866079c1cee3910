#include "config/families.h"

#include <re2/re2.h>

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr std::string_view kBuiltIn =
#include "config/families.yaml.inc"
    ;

Switch read_switch(const Node& node) {
  node.allow({"kwargs", "effort", "fields", "system"});
  Switch setting;
  for (const Node& kwarg : node["kwargs"].members()) {
    if (kwarg.key().find('.') != std::string::npos)
      kwarg.reject("a kwarg's name cannot hold a dot", "use the template's own name for it");
    setting.kwargs.emplace_back(kwarg.key(), kwarg.json());
  }
  for (const Node& field : node["fields"].members()) setting.fields.emplace_back(field.key(), field.json());
  node["effort"].read(setting.effort);
  node["system"].read(setting.system);
  return setting;
}

std::shared_ptr<const RE2> read_match(const Node& node) {
  if (!node.is_set()) return nullptr;
  RE2::Options options(RE2::Quiet);
  options.set_case_sensitive(false);
  auto match = std::make_shared<RE2>(node.text(), options);
  if (!match->ok()) node.reject(match->error(), "write a regular expression in RE2's syntax");
  return match;
}

void read_row(const Node& node, Family& family) {
  node.allow({"name", "match", "off", "tiers", "on", "flip", "default", "plain_prompts_only", "restricts_sampling",
              "one_system_message", "marks"});
  family.levels = {read_switch(node["off"])};
  for (const Node& tier : node["tiers"].items()) family.levels.push_back(read_switch(tier));
  family.levels.push_back(read_switch(node["on"]));
  if (family.levels.front().is_empty() != family.levels.back().is_empty()) {
    node.reject("it has only one of `off` and `on`",
                "give both, since leaving a switch out does not turn thinking off");
  }
  if (family.levels.back().is_empty()) family.levels.clear();
  if (node["flip"].is_set()) family.flips_head = node["flip"].choice({"tail", "head"}) == 1;
  node["default"].read(family.thinks_by_default);
  node["plain_prompts_only"].read(family.plain_prompts_only);
  node["restricts_sampling"].read(family.restricts_sampling);
  node["one_system_message"].read(family.takes_one_system_message);
  if (family.has_switch()) {
    family.off_mark = family.levels.front().system;
    family.on_mark = family.levels.back().system;
  }
  node["marks"].allow({"off", "on"});
  node["marks"]["off"].read(family.off_mark);
  node["marks"]["on"].read(family.on_mark);
}

void read_row(const Node& node, Server& server) {
  node.allow({"name", "match", "budget", "messages_budget", "kwargs", "messages_kwargs", "adapter_with_base", "hosted",
              "off", "on"});
  node["budget"].read(server.budget);
  server.messages_budget = server.budget;
  node["messages_budget"].read(server.messages_budget);
  if (fold_name(server.messages_budget) == "none") server.messages_budget.clear();
  node["messages_kwargs"].read(server.takes_kwargs_on_messages);
  node["adapter_with_base"].read(server.names_adapters_with_base);
  node["hosted"].read(server.is_hosted);
  server.takes_kwargs = !server.is_hosted;
  node["kwargs"].read(server.takes_kwargs);
  server.off = read_switch(node["off"]);
  server.on = read_switch(node["on"]);
}

template <class Row>
Table<Row> read_built_in(std::string_view key) {
  Table<Row> table;
  table.add_first(Node::parse(std::string(kBuiltIn), "the built-in families")[key]);
  return table;
}

}  // namespace

std::string Family::label(size_t level) const {
  const std::string& effort = levels[level].effort;
  if (!effort.empty() && effort != "none") return effort;
  return level > 0 ? "on" : "off";
}

Family Server::adapt(Family family) const {
  for (size_t i = 0; i < family.levels.size(); ++i) {
    Switch& level = family.levels[i];
    if (level.kwargs.empty()) continue;
    const Switch& own = i == 0 ? off : on;
    if (!takes_kwargs) level.kwargs.clear();
    level.kwargs.insert(level.kwargs.end(), own.kwargs.begin(), own.kwargs.end());
    level.fields.insert(level.fields.end(), own.fields.begin(), own.fields.end());
    if (level.effort.empty()) level.effort = own.effort;
  }
  if (std::ranges::any_of(family.levels, &Switch::is_empty)) family.levels.clear();
  return family;
}

template <class Row>
void Table<Row>::add_first(const Node& list) {
  auto place = rows_.begin();
  for (const Node& node : list.items()) {
    Row row;
    read_row(node, row);
    row.name = node.require("name", "add a name for models to refer to").text();
    row.match = read_match(node["match"]);
    place = rows_.insert(place, std::move(row)) + 1;
  }
}

template <class Row>
const Row* Table<Row>::named(std::string_view name) const {
  const auto found =
      std::ranges::find_if(rows_, [&](const Row& row) { return fold_name(row.name) == fold_name(name); });
  return found != rows_.end() ? &*found : nullptr;
}

template <class Row>
const Row* Table<Row>::detect(const std::string& clue) const {
  const auto found =
      std::ranges::find_if(rows_, [&](const Row& row) { return row.match && RE2::PartialMatch(clue, *row.match); });
  return found != rows_.end() ? named(found->name) : nullptr;
}

template <class Row>
std::vector<std::string> Table<Row>::names() const {
  std::vector<std::string> all;
  for (const Row& row : rows_) {
    if (named(row.name) == &row) all.push_back(row.name);
  }
  return all;
}

template class Table<Family>;
template class Table<Server>;

const Families& built_in_families() {
  static const Families table = read_built_in<Family>("families");
  return table;
}

const Servers& built_in_servers() {
  static const Servers table = read_built_in<Server>("servers");
  return table;
}

}  // namespace reckon::config
