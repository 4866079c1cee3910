#include "tools/tool_list.h"

#include <set>

#include "api/format.h"
#include "base/text.h"
#include "classify/embedder.h"

namespace reckon::tools {
namespace {

using json::Value;

// Chat Completions nest under the tool's type what the other APIs have at its top.
Value definition_of(Value tool) {
  if (tool["function"].is_object()) return tool["function"];
  return tool["custom"].is_object() ? tool["custom"] : tool;
}

// A tool with `cache_control` marks where a hosted API is to cache the prompt.
bool may_be_dropped(Value tool) {
  const Value type = tool["type"];
  return (!type.is_set() || type.equals("function") || type.equals("custom")) &&
         definition_of(tool)["name"].is_string() && !tool["cache_control"].is_set();
}

std::set<std::string> names_in_use(const api::RequestBody& body) {
  std::set<std::string> names;
  const auto add = [&](Value named) { names.insert(definition_of(named)["name"].string()); };
  const Value choice = body.root()["tool_choice"];
  add(choice);
  for (const Value tool : (choice["allowed_tools"].exists() ? choice["allowed_tools"] : choice)["tools"].items())
    add(tool);
  for (const Value turn : body.root()[api::format_of(body.route().api).turns_field].items()) {
    if (turn["call_id"].exists()) add(turn);
    for (const Value call : turn["tool_calls"].items()) add(call);
    for (const Value part : turn["content"].items()) add(part);
  }
  return names;
}

std::string search_tool_for(api::Api api) {
  const std::string named = concat(
      R"("name":")", kSearchTool,
      R"(","description":"Only some of your tools are listed. If none of them does what you need, call this to load more, before you give up or use one that fits badly.",)");
  constexpr std::string_view kSchema =
      R"({"type":"object","properties":{"query":{"type":"string","description":"What the tools should do, in English."}},"required":["query"]})";
  if (api == api::Api::kMessages) return concat('{', named, R"("input_schema":)", kSchema, '}');
  if (api == api::Api::kResponses) return concat(R"({"type":"function",)", named, R"("parameters":)", kSchema, '}');
  return concat(R"({"type":"function","function":{)", named, R"("parameters":)", kSchema, "}}");
}

}  // namespace

std::optional<std::string> search_query(const api::ReplyContent& reply) {
  std::optional<std::string> query;
  for (const api::ToolCall& call : reply.tool_calls) {
    if (call.name != kSearchTool) continue;
    const auto arguments = json::Document::parse(call.arguments);
    const Value given = arguments ? arguments->root()["query"] : Value();
    query = concat(query.value_or(""), given.is_string() ? given.string() : call.arguments, '\n');
  }
  return query;
}

bool ToolList::can_trim(const api::RequestBody& body, size_t select) {
  if (!body.route().takes_switch || !body.view().is_repeatable) return false;
  size_t count = 0;
  for (const Value tool : body.root()["tools"].items()) {
    const Value definition = definition_of(tool);
    if (tool["defer_loading"].is_true() || definition["defer_loading"].is_true() ||
        definition["name"].equals(kSearchTool))
      return false;
    ++count;
  }
  return count > select + 1 && count <= classify::Embedder::kMostTexts;
}

ToolList::ToolList(const api::RequestBody& body)
    : api_(body.route().api),
      bytes_(body.root()["tools"].raw()),
      document_(json::Document::parse(bytes_, {SIZE_MAX, SIZE_MAX}).or_throw()) {
  const std::set<std::string> in_use = names_in_use(body);
  for (const Value tool : document_.root().items()) {
    tools_.push_back(tool);
    required_.push_back(!may_be_dropped(tool) || in_use.contains(definition_of(tool)["name"].string()));
  }
}

ToolText ToolList::text_of(size_t index) const {
  constexpr size_t kLongestText = 2 * kKiB;
  const Value tool = definition_of(tools_[index]);
  ToolText text;
  tool["name"].append_string(text.name, kLongestText);
  tool["description"].append_string(text.description, kLongestText);
  const auto add = [&](Value words) {
    if (text.parameters.size() < kLongestText) words.append_string(text.parameters += ' ', kLongestText);
  };
  for (const auto [name, parameter] :
       tool[api_ == api::Api::kMessages ? "input_schema" : "parameters"]["properties"].members()) {
    add(name);
    add(parameter["description"]);
    for (const Value value : parameter["enum"].items()) add(value);
  }
  return text;
}

std::string ToolList::json(const std::vector<bool>& is_kept) const {
  std::vector<std::string_view> kept;
  for (size_t i = 0; i < tools_.size(); ++i) {
    if (is_kept[i]) kept.push_back(tools_[i].raw());
  }
  return kept.size() == tools_.size() ? bytes_ : concat('[', join(kept, ","), ',', search_tool_for(api_), ']');
}

}  // namespace reckon::tools
