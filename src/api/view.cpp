#include "api/view.h"

#include <array>

#include "api/reasoning_fields.h"
#include "base/text.h"
#include "json/splice.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr size_t kTokensPerMessage = 4;
constexpr size_t kTokensPerImage = 1000;

bool is_media(Value part) {
  const std::string type = part["type"].string();
  return std::ranges::any_of(std::array{"image", "audio", "video", "file"},
                             [&](const char* kind) {
                               return type.find(kind) != std::string::npos || part[concat(kind, "_url")].exists();
                             }) ||
         (type == "document" && !part["source"]["type"].equals("text"));
}

void add_segment(View& view, Role role, size_t turn, Value text) {
  const auto is_only_billing = [&] {
    const auto [before, after] = without_billing_line(text);
    return before.empty() && after.empty() && text.raw().size() > 2;
  };
  if (view.segments.size() <= kMostSegments && (role != Role::kSystem || !is_only_billing()))
    view.segments.push_back({role, turn, text});
}

// Content is a string or an array of parts, in any role. Anthropic's tool results are parts of a user's message.
void add_content(View& view, Role role, size_t turn, Value content) {
  if (content.is_string()) add_segment(view, role, turn, content);
  for (const Value part : content.items()) {
    if (const Value text = part.is_string() ? part : part["text"]; text.is_string()) {
      add_segment(view, role, turn, text);
    } else if (role != Role::kTool && part["type"].equals("tool_result")) {
      view.in_tool_loop = true;
      add_content(view, Role::kTool, turn, part["content"]);
    } else if (part.is_object() && is_media(part)) {
      view.has_media = true;
      view.prompt_tokens += kTokensPerImage;
    } else {
      view.prompt_tokens += part.number() ? 1 : part.raw().size() / kBytesPerToken;
    }
  }
}

void add_messages(View& view, Value messages) {
  size_t turn = 0;
  for (const Value message : messages.items()) {
    const Role role = role_of(message["role"]);
    const size_t calls = message["tool_calls"].raw().size() + message["arguments"].raw().size();
    // Agents add system notes after a tool's result, and the loop goes on.
    if (role != Role::kSystem) view.in_tool_loop = role == Role::kTool;
    view.prefilled = role == Role::kAssistant && !message["tool_calls"].has_children();
    view.prompt_tokens += kTokensPerMessage + calls / kBytesPerToken;
    add_content(view, role, ++turn, message["content"]);
    add_content(view, Role::kTool, turn, message["output"]);
  }
}

// Other scripts take more tokens for their length, but also more bytes, so only their escapes need a correction.
size_t tokens_in(std::string_view raw) {
  constexpr size_t kSampleBytes = 256;
  const std::string_view sample = raw.substr(0, kSampleBytes);
  const bool is_escaped = sample.find("\\u") != std::string_view::npos &&
                          static_cast<size_t>(std::ranges::count(sample, '\\')) * 8 > sample.size();
  return raw.size() / (is_escaped ? 2 * kBytesPerToken : kBytesPerToken);
}

// The servers' validation also takes numbers and booleans that are written as strings.
std::optional<double> number_in(Value given) {
  return given.is_string() ? parse_number<double>(given.string()) : given.number();
}

bool is_on(Value flag) {
  const std::string word = lower(flag.is_string() ? flag.string() : flag.raw());
  return flag.is_set() && number_in(flag) != 0 &&
         std::ranges::count(std::array<std::string_view, 5>{"false", "f", "no", "n", "off"}, word) == 0;
}

bool changes_sampling(Value body) {
  constexpr double kLeastTopP = 0.95;
  const Value choice = body["tool_choice"].is_object() ? body["tool_choice"]["type"] : body["tool_choice"];
  return number_in(body["temperature"]).value_or(1) != 1 || body["top_k"].is_set() ||
         number_in(body["top_p"]).value_or(1) < kLeastTopP ||
         (choice.is_set() && !choice.equals("auto") && !choice.equals("none"));
}

void read_adapters(View& view, Value path) {
  if (path.is_string()) view.adapters.push_back(path.string());
  for (const Value one : path.items()) {
    if (one.is_string() && view.adapters.size() <= kMostSegments) view.adapters.push_back(one.string());
  }
}

void read_needs(View& view, Value body) {
  view.has_documents = body["documents"].has_children();
  view.changes_sampling = changes_sampling(body);
  read_adapters(view, body["lora_path"]);
  view.has_tools =
      (body["tools"].has_children() || body["functions"].has_children()) && !body["tool_choice"].equals("none");
  view.prompt_tokens += (body["tools"].raw().size() + body["documents"].raw().size()) / kBytesPerToken;
  for (const Segment& segment : view.segments) {
    view.prompt_tokens += tokens_in(segment.text.raw());
    view.has_system = view.has_system || segment.role == Role::kSystem;
  }
  for (const std::string_view path : {"sampling_params.max_tokens", "sampling_params.max_new_tokens", "max_tokens",
                                      "max_output_tokens", "max_completion_tokens"}) {
    const double limit = number_in(json::find(body, path)).value_or(-1);
    if (limit >= 0 && limit < INT32_MAX) view.output_limit = static_cast<size_t>(limit);
  }
}

bool can_ask_for_usage(Value body) {
  const Value options = body["stream_options"];
  const auto is_off = [](Value flag) { return !flag.is_set() || flag.is_false(); };
  return (!options.is_set() || options.is_object()) && is_off(options["include_usage"]) &&
         is_off(options["continuous_usage_stats"]);
}

}  // namespace

std::array<std::string_view, 2> without_billing_line(Value text) {
  constexpr std::string_view kOpening = "x-anthropic-billing-header";
  const std::string_view raw = text.raw().substr(1, text.raw().size() - 2);
  const size_t begin = raw.starts_with(kOpening) ? 0 : raw.find(concat("\\n", kOpening));
  if (begin == std::string_view::npos) return {raw, ""};
  return {raw.substr(0, begin), raw.substr(std::min(raw.find("\\n", begin + 2), raw.size()))};
}

Role role_of(Value name) {
  if (name.equals("user")) return Role::kUser;
  if (name.equals("assistant")) return Role::kAssistant;
  return name.equals("system") || name.equals("developer") ? Role::kSystem : Role::kTool;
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
      view.prefilled = view.prefilled || body["continue_final_message"].is_true();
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
      view.runs_in_background = is_on(body["background"]);
      break;
    case Api::kMessages:
      add_content(view, Role::kSystem, 0, body["system"]);
      add_messages(view, body["messages"]);
      break;
    case Api::kOther:
    case Api::kModels: view.prompt_tokens = body.raw().size() / kBytesPerToken; break;
  }
  read_needs(view, body);
  if (std::max(view.segments.size(), view.adapters.size()) > kMostSegments) {
    return Error{Fault::kTooLarge, "the request has too many pieces of text", concat("the limit is ", kMostSegments),
                 "join some of them"};
  }
  if (route.takes_switch) view.client_reasoning = read_client_reasoning(body);
  return view;
}

}  // namespace reckon::api
