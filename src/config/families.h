// The table of reasoning switches. Its built-in rows are in families.yaml.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace re2 {
class RE2;
}

namespace reckon::config {

class Node;

// What is written into a request for one mode.
struct Switch {
  using Members = std::vector<std::pair<std::string, std::string>>;  // Names, and values as JSON.

  Members kwargs;
  std::string effort;
  Members fields;      // By dotted paths from the top of the body.
  std::string system;  // Goes before the system prompt.

  [[nodiscard]] bool is_empty() const { return kwargs.empty() && effort.empty() && fields.empty() && system.empty(); }
};

struct Family {
  std::string name;
  std::shared_ptr<const re2::RE2> match;  // Null if it is only ever chosen by name.
  std::vector<Switch> levels;             // Off, any tiers, and on. Empty if it has no switch.
  bool flips_head = false;                // A change of level loses the conversation's cache.
  bool thinks_by_default = true;
  bool plain_prompts_only = false;        // Its template ignores the switch beside a system prompt, tools or documents.
  bool restricts_sampling = false;        // Thinking rules out changed sampling settings and a forced tool.
  bool takes_one_system_message = false;  // Its template refuses any that is not the first message.
  std::string off_mark;  // Words with which a prompt itself switches thinking. Empty if there are none.
  std::string on_mark;

  [[nodiscard]] bool has_switch() const { return !levels.empty(); }
  [[nodiscard]] size_t top_level() const { return levels.size() - 1; }
  [[nodiscard]] std::string label(size_t level) const;  // "off", "on" or the effort.
};

struct Server {
  std::string name;
  std::shared_ptr<const re2::RE2> match;
  std::string budget;           // The path of its limit on thinking tokens, if it has one.
  std::string messages_budget;  // The same on /v1/messages.
  bool takes_kwargs = true;
  bool takes_kwargs_on_messages = true;
  bool names_adapters_with_base = false;  // It applies an adapter only if asked for "base:adapter".
  bool is_hosted = false;                 // It refuses fields that it does not know.
  Switch off;                             // For a family with kwargs: beside those, or in their place if it takes none.
  Switch on;

  // These two have protocols of their own for priorities, for prefill and decode, and for continuing a stream.
  [[nodiscard]] bool is_vllm() const { return name == "vllm"; }
  [[nodiscard]] bool is_sglang() const { return name == "sglang"; }
  [[nodiscard]] Family adapt(Family family) const;
};

template <class Row>
class Table {
 public:
  void add_first(const Node& list);  // Throws a Failure.

  // Both give null when there is none.
  [[nodiscard]] const Row* named(std::string_view name) const;
  [[nodiscard]] const Row* detect(const std::string& clue) const;
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::vector<Row> rows_;
};

using Families = Table<Family>;
using Servers = Table<Server>;

const Families& built_in_families();
const Servers& built_in_servers();

}  // namespace reckon::config
