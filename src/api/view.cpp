#include "api/view.h"

#include <re2/re2.h>

#include <array>

#include "api/format.h"
#include "api/reasoning_fields.h"
#include "api/turns.h"
#include "base/text.h"
#include "json/splice.h"

namespace reckon::api {
namespace {

using json::Value;

// Other scripts take more tokens for their length, but also more bytes, so only their escapes need a correction.
size_t tokens_in(std::string_view raw) {
  constexpr size_t kSampleBytes = 256;
  const std::string_view sample = raw.substr(0, kSampleBytes);
  const bool is_escaped = sample.find("\\u") != std::string_view::npos &&
                          static_cast<size_t>(std::ranges::count(sample, '\\')) * 8 > sample.size();
  return raw.size() / (is_escaped ? 2 * kBytesPerToken : kBytesPerToken);
}

bool changes_sampling(Value body) {
  constexpr double kLeastTopP = 0.95;
  const Value choice = body["tool_choice"].is_object() ? body["tool_choice"]["type"] : body["tool_choice"];
  return number_in(body["temperature"]).value_or(1) != 1 || body["top_k"].is_set() ||
         number_in(body["top_p"]).value_or(1) < kLeastTopP ||
         (choice.is_set() && !choice.equals("auto") && !choice.equals("none"));
}

// Any other kind of tool may be run by the server.
bool is_run_by_client(Value tool) {
  static const RE2 clients(R"(function|custom|namespace|(?:local_)?shell|apply_patch|(?:bash|text_editor|memory)_\d+)");
  return !tool["type"].is_set() || RE2::FullMatch(tool["type"].string(), clients);
}

// An agent offers web search beside its own tools on every request, and could otherwise never be measured.
void read_tools(View& view, Value body) {
  bool has_own = false;
  for (const Value tool : body["tools"].items()) {
    const bool is_own = is_run_by_client(tool);
    has_own = has_own || is_own;
    view.may_search = view.may_search || is_web_search(tool);
    view.is_repeatable = view.is_repeatable && (is_own || is_web_search(tool));
  }
  view.is_repeatable = view.is_repeatable && (has_own || !view.may_search) && !body["mcp_servers"].has_children() &&
                       !body["web_search_options"].is_set();
  const bool has_tools = body["tools"].has_children() || body["functions"].has_children() ||
                         body["input"].at(0)["type"].equals("additional_tools");
  view.has_tools = has_tools && !body["tool_choice"].equals("none");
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
  view.is_repeatable = !view.runs_in_background && !body["conversation"].is_set() &&
                       number_in(body["n"]).value_or(1) == 1 && !body["kv_transfer_params"].is_set();
  read_adapters(view, body["lora_path"]);
  read_tools(view, body);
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

}  // namespace

std::array<std::string_view, 2> without_billing_line(Value text) {
  constexpr std::string_view kOpening = "x-anthropic-billing-header";
  const std::string_view raw = text.raw().substr(1, text.raw().size() - 2);
  const size_t begin = raw.starts_with(kOpening) ? 0 : raw.find(concat("\\n", kOpening));
  if (begin == std::string_view::npos) return {raw, ""};
  return {raw.substr(0, begin), raw.substr(std::min(raw.find("\\n", begin + 2), raw.size()))};
}

bool is_web_search(Value tool) { return tool["type"].string().starts_with("web_search"); }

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
  format_of(route.api).read_request(body, view);
  read_needs(view, body);
  if (std::max(view.segments.size(), view.adapters.size()) > kMostSegments) {
    return Error{Fault::kTooLarge, "the request has too many pieces of text", concat("the limit is ", kMostSegments),
                 "join some of them"};
  }
  if (route.takes_switch) view.client_reasoning = read_client_reasoning(body);
  view.leaves_reasoning_open = view.client_reasoning && leaves_reasoning_open(body);
  return view;
}

}  // namespace reckon::api
