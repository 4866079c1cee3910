#include "api/reasoning_fields.h"

#include "api/system_prompt.h"
#include "base/text.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

// Where several are set, the first tells what the model will do.
constexpr std::string_view kFields[] = {"chat_template_kwargs.enable_thinking",
                                        "chat_template_kwargs.thinking",
                                        "reasoning_effort",
                                        "reasoning.effort",
                                        "reasoning.enabled",
                                        "reasoning.max_tokens",
                                        "think",
                                        "thinking",
                                        "output_config.effort",
                                        "chat_template_kwargs.reasoning_effort",
                                        "chat_template_kwargs.thinking_effort",
                                        "chat_template_kwargs.thinking_budget",
                                        "thinking_token_budget",
                                        "thinking_budget_tokens",
                                        "reasoning_budget_tokens",
                                        "custom_params.thinking_budget"};

constexpr std::string_view kEfforts[] = {"minimal", "low", "medium", "high", "xhigh", "max", "ultra"};

// One of a fixed set of words, so that it is safe as a header and as a label.
std::string mode_of(json::Value value) {
  if (value.is_object()) value = value["type"];
  if (value.is_false() || value.integer() == 0 || value.equals("none") || value.equals("off") ||
      value.equals("disabled"))
    return "off";
  for (const std::string_view effort : kEfforts) {
    if (value.equals(effort)) return std::string(effort);
  }
  return value.is_true() || value.number() || value.equals("enabled") || value.equals("adaptive") ? "on" : "";
}

}  // namespace

std::optional<std::string> read_client_reasoning(json::Value body) {
  for (const std::string_view path : kFields) {
    if (const json::Value value = json::find(body, path); value.is_set()) return mode_of(value);
  }
  // Asking for a summary of the reasoning, say, is a choice too, though not one of a mode.
  for (const json::Member member : body["reasoning"].members()) {
    if (member.value.is_set()) return "";
  }
  return body["reasoning"].is_set() && !body["reasoning"].is_object() ? std::optional(mode_of(body["reasoning"]))
                                                                      : std::nullopt;
}

void clear_client_reasoning(json::Value body, json::Splice& edits) {
  for (const std::string_view path : kFields) {
    if (json::find(body, path).exists()) edits.remove(path);
  }
  if (body["reasoning"].is_set() && !body["reasoning"].is_object()) edits.remove("reasoning");
}

void write_switch(Api api, json::Value body, const config::Switch& setting, json::Splice& edits) {
  for (const auto& [name, value] : setting.kwargs) edits.set("chat_template_kwargs." + name, value);
  for (const auto& [path, value] : setting.fields) edits.set(path, value);
  if (!setting.system.empty()) prepend_system(api, body, setting.system, edits);
  if (setting.effort.empty()) return;
  if (api == Api::kMessages && setting.effort == "none") return edits.set("thinking.type", "\"disabled\"");
  std::string_view path = "reasoning_effort";
  if (api == Api::kResponses) path = "reasoning.effort";
  if (api == Api::kMessages) path = "output_config.effort";
  edits.set(path, json::quoted(setting.effort));
}

}  // namespace reckon::api
