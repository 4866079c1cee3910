#include "api/reasoning_fields.h"

#include "api/format.h"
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

// The Messages API refuses a budget under this, and one that is not under `max_tokens`.
constexpr size_t kLeastMessagesBudget = 1024;
constexpr std::string_view kMessagesBudget = "thinking.budget_tokens";

// Where the mark last stands as a word of its own, and not as part of a tag, a path or a URL. 0 if it does not.
size_t end_of_last_mark(std::string_view text, std::string_view mark) {
  const auto is_joined = [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '/'; };
  for (size_t at = mark.empty() ? std::string_view::npos : text.rfind(mark); at != std::string_view::npos;
       at = at > 0 ? text.rfind(mark, at - 1) : std::string_view::npos) {
    const std::string_view after = text.substr(at + mark.size());
    const bool starts = at == 0 || (!is_joined(text[at - 1]) && text[at - 1] != '<');
    const bool has_extension = after.size() > 1 && after[0] == '.' && is_letter(after[1]);
    if (starts && !has_extension && (after.empty() || !is_joined(after[0]))) return at + mark.size();
  }
  return 0;
}

}  // namespace

std::optional<std::string> read_marked_reasoning(const View& view, const config::Family& family) {
  if (family.off_mark.empty() && family.on_mark.empty()) return std::nullopt;
  for (size_t i = view.segments.size(); i-- > 0;) {
    const auto& [role, turn, text] = view.segments[i];
    const auto is_in_raw = [raw = text.raw()](std::string_view mark) {
      return !mark.empty() && raw.find(mark) != std::string_view::npos;
    };
    if ((role != Role::kSystem && role != Role::kUser) || (!is_in_raw(family.off_mark) && !is_in_raw(family.on_mark)))
      continue;
    const std::string decoded = text.string();
    const size_t off = end_of_last_mark(decoded, family.off_mark);
    const size_t on = end_of_last_mark(decoded, family.on_mark);
    if (off != on) return on > off ? "on" : "off";
  }
  return std::nullopt;
}

void write_thinking_type(bool thinks, const View& view, json::Splice& edits) {
  edits.set("thinking.type", thinks ? "\"enabled\"" : "\"disabled\"");
  // The API wants a budget beside "enabled", so it gets one that limits nothing.
  const size_t all = std::clamp<size_t>(view.output_limit, kLeastMessagesBudget + 1, INT32_MAX) - 1;
  if (thinks) edits.set(kMessagesBudget, concat(all));
}

void write_budget(Api api, const config::Server& server, size_t budget, const View& view, json::Splice& edits) {
  const std::string& path = api == Api::kMessages ? server.messages_budget : server.budget;
  if (path == kMessagesBudget) {
    budget = std::max(budget, kLeastMessagesBudget);
    if (budget >= view.output_limit) return;
    edits.set("thinking.type", "\"enabled\"");
  }
  if (!path.empty()) edits.set(path, concat(budget));
}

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

// Claude Code sends an effort beside `adaptive` though the person set none. Only the highest ones are surely a choice.
bool leaves_reasoning_open(json::Value body) {
  const bool is_adaptive = body["thinking"]["type"].equals("adaptive");
  const auto is_a_choice = [&](std::string_view path) {
    const json::Value value = json::find(body, path);
    if (is_adaptive && path == "output_config.effort") return value.equals("max") || value.equals("xhigh");
    return value.is_set() && !(is_adaptive && path == "thinking");
  };
  return (is_adaptive || body["reasoning"].is_object()) && std::ranges::none_of(kFields, is_a_choice);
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
  edits.set(format_of(api).effort_field, json::quoted(setting.effort));
}

}  // namespace reckon::api
