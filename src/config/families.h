// The table of reasoning switches. Its built-in rows are in families.yaml.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace re2 {
class RE2;
}

namespace reckon::config {

class Node;

// What is written into a request for one mode.
struct Switch {
  std::vector<std::pair<std::string, std::string>> kwargs;  // Names, and values as JSON.
  std::string effort;

  [[nodiscard]] bool is_empty() const { return kwargs.empty() && effort.empty(); }
};

struct Family {
  std::string name;
  std::shared_ptr<const re2::RE2> match;  // Null if it is only ever chosen by name.
  Switch off;
  Switch on;

  [[nodiscard]] bool has_switch() const { return !on.is_empty(); }
};

class Families {
 public:
  Families();
  void add_first(const Node& list);  // Throws a Failure.

  // Both give null when there is none.
  [[nodiscard]] const Family* named(std::string_view name) const;
  [[nodiscard]] const Family* detect(const std::string& model) const;

  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::vector<Family> families_;
};

}  // namespace reckon::config
