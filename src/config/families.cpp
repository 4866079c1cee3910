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
  node.allow({"kwargs", "effort"});
  Switch setting;
  for (const Node& kwarg : node["kwargs"].members()) {
    if (kwarg.key().find('.') != std::string::npos)
      kwarg.reject("a kwarg's name cannot hold a dot", "use the template's own name for it");
    setting.kwargs.emplace_back(kwarg.key(), kwarg.json());
  }
  node["effort"].read(setting.effort);
  return setting;
}

Family read_family(const Node& node) {
  node.allow({"name", "match", "off", "on"});
  Family family{node.require("name", "add a name for models to refer to").text(), nullptr, read_switch(node["off"]),
                read_switch(node["on"])};
  if (family.off.is_empty() != family.on.is_empty()) {
    node.reject("it has only one of `off` and `on`",
                "give both, since leaving a switch out does not turn thinking off");
  }
  if (node["match"].is_set()) {
    RE2::Options options(RE2::Quiet);
    options.set_case_sensitive(false);
    family.match = std::make_shared<RE2>(node["match"].text(), options);
    if (!family.match->ok()) node["match"].reject(family.match->error(), "write a regular expression in RE2's syntax");
  }
  return family;
}

}  // namespace

Families::Families() { add_first(Node::parse(std::string(kBuiltIn), "the built-in families")["families"]); }

void Families::add_first(const Node& list) {
  auto place = families_.begin();
  for (const Node& node : list.items()) place = families_.insert(place, read_family(node)) + 1;
}

const Family* Families::named(std::string_view name) const {
  const auto found =
      std::ranges::find_if(families_, [&](const Family& f) { return fold_name(f.name) == fold_name(name); });
  return found != families_.end() ? &*found : nullptr;
}

const Family* Families::detect(const std::string& model) const {
  const auto found =
      std::ranges::find_if(families_, [&](const Family& f) { return f.match && RE2::PartialMatch(model, *f.match); });
  return found != families_.end() ? named(found->name) : nullptr;
}

std::vector<std::string> Families::names() const {
  std::vector<std::string> all;
  for (const Family& family : families_) {
    if (named(family.name) == &family) all.push_back(family.name);
  }
  return all;
}

}  // namespace reckon::config
