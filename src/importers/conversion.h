// The state of one import. It knows which settings have been read, so that none is dropped in silence.
#pragma once

#include <yaml-cpp/yaml.h>

#include <set>

#include "base/text.h"
#include "config/yaml.h"

namespace reckon::importers {

using config::Node;

class Conversion {
 public:
  // These count the setting as carried over, with all that is under it. One that is missing gives "" or nothing.
  const Node& take(const Node& node);
  const Node& take(Node&& node) = delete;
  std::string text(const Node& node);
  std::optional<double> number(const Node& node) { return parse_number<double>(text(node)); }
  std::optional<bool> flag(const Node& node);

  void note(const Node& node, std::string_view remark) { notes_.push_back(concat(node.place(), ": ", remark)); }
  void leave_out(const Node& node, std::string_view reason) {
    note(take(node), concat("not carried over, since ", reason));
  }

  // The entry of `models` with this name, which is added if need be.
  YAML::Node model(const std::string& name);
  [[nodiscard]] bool has_model(const std::string& name) const;

  std::vector<std::string> take_notes(const Node& root);

  YAML::Node out;

 private:
  [[nodiscard]] bool has_taken_any(const Node& node) const;
  void note_untaken(const Node& node);

  std::set<const Node*> taken_;
  std::vector<std::string> notes_;
};

void add_once(YAML::Node list, const std::string& item);
// Without an exponent or a rounding error's digits.
std::string decimal(double number);

void import_litellm(const Node& root, Conversion& conversion);
void import_semantic_router(const Node& root, Conversion& conversion);

}  // namespace reckon::importers
