#include "api/view.h"

#include "api/reasoning_fields.h"
#include "base/text.h"

namespace reckon::api {
namespace {

using json::Value;

// Content is a string or an array of parts, in any role. Anthropic's tool results are parts of a user's message.
void add_content(View& view, Role role, size_t turn, Value content) {
  if (content.is_string()) view.segments.push_back({role, turn, content});
  for (const Value part : content.items()) {
    if (const Value text = part.is_string() ? part : part["text"]; text.is_string()) {
      view.segments.push_back({role, turn, text});
    } else if (role != Role::kTool && part["type"].equals("tool_result")) {
      add_content(view, Role::kTool, turn, part["content"]);
    }
  }
}

void add_messages(View& view, Value messages) {
  size_t turn = 0;
  for (const Value message : messages.items()) {
    add_content(view, role_of(message["role"]), ++turn, message["content"]);
    add_content(view, Role::kTool, turn, message["output"]);
  }
}

bool ends_with_assistant(Value messages) {
  Value last;
  for (const Value message : messages.items()) last = message;
  return last["role"].equals("assistant");
}

bool can_ask_for_usage(Value body) {
  const Value options = body["stream_options"];
  const auto is_off = [](Value flag) { return !flag.is_set() || flag.is_false(); };
  return (!options.is_set() || options.is_object()) && is_off(options["include_usage"]) &&
         is_off(options["continuous_usage_stats"]);
}

}  // namespace

Role role_of(Value name) {
  if (name.equals("user")) return Role::kUser;
  if (name.equals("assistant")) return Role::kAssistant;
  return name.equals("system") || name.equals("developer") ? Role::kSystem : Role::kTool;
}

std::string View::question() const {
  std::string text;
  for (size_t end = segments.size(); end > 0 && text.empty();) {
    size_t begin = end - 1;
    while (begin > 0 && segments[begin - 1].turn == segments[end - 1].turn) --begin;
    for (size_t i = begin; i < end; ++i) {
      // Coding agents add notes of their own to the user's turn.
      if (segments[i].role != Role::kUser || segments[i].text.raw().starts_with("\"<system-reminder>")) continue;
      if (!text.empty()) text += '\n';
      segments[i].text.append_string(text);
    }
    if (trim(text).empty()) text.clear();
    end = begin;
  }
  return text;
}

Result<View> read_view(const Route& route, Value body) {
  if (!body.is_object()) {
    return Error{Fault::kBadInput, "the request's body is not a JSON object", "", R"(send {"model": ..., ...})"};
  }
  const Value model = body["model"];
  if (model.is_set() && !model.is_string()) {
    return Error{Fault::kBadInput, "\"model\" is not a string", "", "name a model from /v1/models, or \"auto\""};
  }
  View view{.model = model.string(), .streams = body["stream"].is_true()};
  switch (route.api) {
    case Api::kChat:
      add_messages(view, body["messages"]);
      view.prefilled = body["continue_final_message"].is_true();
      view.can_ask_for_usage = view.streams && can_ask_for_usage(body);
      break;
    case Api::kCompletions:
      add_content(view, Role::kUser, 1, body["prompt"]);
      view.can_ask_for_usage = view.streams && can_ask_for_usage(body);
      break;
    case Api::kResponses:
      add_content(view, Role::kSystem, 0, body["instructions"]);
      body["input"].is_string() ? add_content(view, Role::kUser, 1, body["input"]) : add_messages(view, body["input"]);
      view.earlier_response = body["previous_response_id"].string();
      break;
    case Api::kMessages:
      add_content(view, Role::kSystem, 0, body["system"]);
      add_messages(view, body["messages"]);
      view.prefilled = ends_with_assistant(body["messages"]);
      break;
    case Api::kOther:
    case Api::kModels: break;
  }
  if (route.takes_switch) view.client_reasoning = read_client_reasoning(body);
  return view;
}

}  // namespace reckon::api
