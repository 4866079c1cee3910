#include "api/reasoning_fields.h"
#include "api/translate/requests.h"
#include "api/view.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr size_t kDefaultOutputLimit = 8192;  // The Messages API has no default.

std::string image_block(const std::string& url) {
  constexpr std::string_view kScheme = "data:";
  constexpr std::string_view kEncoding = ";base64,";
  json::Writer out;
  out.begin_object().field("type", "image").key("source").begin_object();
  if (const size_t mark = url.find(kEncoding); url.starts_with(kScheme) && mark != std::string::npos) {
    out.field("type", "base64").field("media_type", url.substr(kScheme.size(), mark - kScheme.size()));
    out.field("data", std::string_view(url).substr(mark + kEncoding.size()));
  } else {
    out.field("type", "url").field("url", url);
  }
  return out.end_object().end_object().take();
}

// The API refuses a text block that is blank.
void add_blocks(Value content, std::vector<std::string>& blocks) {
  const auto add_text = [&](Value text) {
    if (!trim(text.string()).empty()) blocks.push_back(concat(R"({"type":"text","text":)", text.raw(), "}"));
  };
  add_text(content);
  for (const Value part : content.items()) {
    if (part["type"].equals("image_url")) {
      blocks.push_back(image_block(part["image_url"]["url"].string()));
    } else {
      part["type"].equals("text") ? add_text(part["text"]) : refuse_type("a content part", part["type"]);
    }
  }
}

// Other models' ids have characters that the API refuses, as in "functions.search:0".
std::string tool_use_id(Value id) {
  std::string plain = id.string();
  std::ranges::replace_if(plain, [](char c) { return !is_letter(c) && !is_digit(c) && c != '-'; }, '_');
  return plain;
}

std::string tool_use_block(Value call) {
  const std::string arguments = call["function"]["arguments"].string();
  const auto input = json::Document::parse(arguments);
  if (!trim(arguments).empty() && !(input && input->root().is_object()))
    refuse_to_translate("a tool call whose `arguments` are not a JSON object");
  json::Writer out;
  out.begin_object().field("type", "tool_use").field("id", tool_use_id(call["id"]));
  out.field("name", call["function"]["name"].string()).key("input").raw(input ? input->root().raw() : "{}");
  return out.end_object().take();
}

std::string tool_result_block(Value message) {
  std::vector<std::string> content;
  add_blocks(message["content"], content);
  return concat(R"({"type":"tool_result","tool_use_id":)", json::quoted(tool_use_id(message["tool_call_id"])),
                R"(,"content":[)", join(content, ","), "]}");
}

// Earlier thinking is left out, since the API takes it only with its own signature.
void write_turns(json::Writer& out, Value messages) {
  std::vector<std::string> system;
  std::vector<std::pair<std::string_view, std::vector<std::string>>> turns;
  for (const Value message : messages.items()) {
    const Role role = role_of(message["role"]);
    if (role == Role::kTool && !message["role"].equals("tool"))
      refuse_to_translate("a message whose role is " + quote(message["role"].string()));
    std::vector<std::string> blocks;
    role == Role::kTool ? blocks.push_back(tool_result_block(message))
                        : add_blocks(message["content"], role == Role::kSystem ? system : blocks);
    for (const Value call : message["tool_calls"].items()) blocks.push_back(tool_use_block(call));
    if (blocks.empty()) continue;
    const std::string_view speaker = role == Role::kAssistant ? "assistant" : "user";
    if (turns.empty() || turns.back().first != speaker) turns.emplace_back(speaker, std::vector<std::string>());
    std::ranges::move(blocks, std::back_inserter(turns.back().second));
  }
  if (!system.empty()) out.key("system").raw(concat('[', join(system, ","), ']'));
  out.key("messages").begin_array();
  for (const auto& [speaker, blocks] : turns)
    out.begin_object().field("role", speaker).key("content").raw(concat('[', join(blocks, ","), ']')).end_object();
  out.end_array();
}

void write_messages_tools(json::Writer& out, Value body) {
  if (!body["tools"].has_children()) return;
  out.key("tools").begin_array();
  for (const Value tool : body["tools"].items()) {
    if (!tool["type"].equals("function")) refuse_type("a tool", tool["type"]);
    const Value function = tool["function"];
    copy_fields(out.begin_object(), function, {"name", "description", "strict"});
    out.key("input_schema")
        .raw(function["parameters"].has_children() ? function["parameters"].raw() : R"({"type":"object"})");
    out.end_object();
  }
  const Value choice = body["tool_choice"];
  out.end_array().key("tool_choice").begin_object();
  if (choice.is_object()) {
    if (!choice["type"].equals("function")) refuse_type("a `tool_choice`", choice["type"]);
    out.field("type", "tool").field("name", choice["function"]["name"].string());
  } else {
    out.field("type", choice.equals("required") ? "any" : choice.equals("none") ? "none" : "auto");
  }
  if (body["parallel_tool_calls"].is_false() && !choice.equals("none")) out.field("disable_parallel_tool_use", true);
  out.end_object();
}

// These change the answer or its shape, so leaving them out in silence would give the client something else.
void refuse_chat_only_fields(Value body) {
  if (body["repetition_penalty"].number().value_or(1) != 1) refuse_to_translate("`repetition_penalty`");
  if (body["n"].number() > 1) refuse_to_translate("`n` above 1");
  for (const std::string_view name :
       {"logprobs", "logit_bias", "presence_penalty", "frequency_penalty", "functions", "audio", "web_search_options",
        "structured_outputs", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "documents", "min_p",
        "min_tokens"}) {
    const Value value = body[name];
    if (value.is_true() || value.has_children() || value.is_string() || value.number().value_or(0) != 0)
      refuse_to_translate(concat('`', name, '`'));
  }
  if (body["response_format"]["type"].equals("json_object"))
    refuse_to_translate("a `response_format` of type \"json_object\"", "use json_schema");
}

}  // namespace

std::string messages_from_chat(Value body, const TranslationContext& context) {
  refuse_chat_only_fields(body);
  json::Writer out;
  copy_fields(out.begin_object(), body, {"model", "stream", "top_p", "top_k"});
  if (!context.server.is_hosted) copy_fields(out, body, {"cache_salt"});
  write_turns(out, body["messages"]);
  write_messages_tools(out, body);
  const Value limit = body[body["max_completion_tokens"].is_set() ? "max_completion_tokens" : "max_tokens"];
  out.key("max_tokens").raw(limit.is_set() ? std::string(limit.raw()) : concat(kDefaultOutputLimit));
  if (const auto temperature = body["temperature"].number()) out.field("temperature", std::min(*temperature, 1.0));
  if (const Value stop = body["stop"]; stop.is_string() || stop.has_children())
    out.key("stop_sequences").raw(stop.is_string() ? concat('[', stop.raw(), ']') : std::string(stop.raw()));
  if (const Value schema = body["response_format"]["json_schema"]["schema"]; schema.is_set())
    out.key("output_config").raw(concat(R"({"format":{"type":"json_schema","schema":)", schema.raw(), "}}"));
  if (const auto mode = read_client_reasoning(body); mode && !mode->empty()) {
    context.result.thinks = *mode != "off";
    context.result.effort = *mode == "minimal" ? "low" : *mode;
  }
  return out.end_object().take();
}

}  // namespace reckon::api
