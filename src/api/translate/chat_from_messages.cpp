#include "api/translate/chat_request.h"
#include "api/view.h"

namespace reckon::api {
namespace {

using json::Value;

std::string image_url_of(Value source) {
  if (source["type"].equals("url")) return source["url"].string();
  if (!source["type"].equals("base64")) refuse_type("an image with a source", source["type"]);
  return concat("data:", source["media_type"].string(), ";base64,", source["data"].string());
}

void add_block(Value block, ChatRequest::Parts& parts) {
  const Value type = block["type"];
  if (type.equals("text")) {
    parts.push_back({block["text"].string()});
  } else if (type.equals("image")) {
    parts.push_back({image_url_of(block["source"]), true});
  } else if (type.equals("document") && block["source"]["type"].equals("text")) {
    parts.push_back({block["source"]["data"].string()});
  } else if (type.equals("tool_reference")) {
    parts.push_back({block["tool_name"].string()});
  } else {
    refuse_type("a content block", type);
  }
}

ChatRequest::Parts parts_of_blocks(Value content) {
  ChatRequest::Parts parts;
  if (content.is_string()) parts.push_back({content.string()});
  for (const Value block : content.items()) add_block(block, parts);
  return parts;
}

// Claude Code's billing line changes with each request, and would keep every prompt from the cache.
ChatRequest::Parts system_parts_of(Value content) {
  ChatRequest::Parts parts = parts_of_blocks(content);
  for (ChatRequest::Part& part : parts) {
    const size_t line_end = std::min(part.content.find('\n'), part.content.size() - 1);
    if (part.content.starts_with("x-anthropic-billing-header")) part.content.erase(0, line_end + 1);
  }
  std::erase_if(parts, [](const ChatRequest::Part& part) { return part.content.empty(); });
  return parts;
}

void add_turn(Value message, ChatRequest& chat) {
  const Value content = message["content"];
  const Role role = role_of(message["role"]);
  if (role == Role::kSystem) return chat.add_system(system_parts_of(content));
  if (role == Role::kTool) refuse_to_translate("a message whose role is " + quote(message["role"].string()));
  ChatRequest::Parts parts;
  if (content.is_string()) parts.push_back({content.string()});
  for (const Value block : content.items()) {
    const Value type = block["type"];
    if (type.equals("tool_result")) {
      chat.add_tool_result(block["tool_use_id"].string(), parts_of_blocks(block["content"]));
    } else if (type.equals("tool_use")) {
      chat.add_tool_call(block["id"].string(), {block["name"].string()}, block["input"].raw());
    } else if (type.equals("thinking")) {
      chat.add_thinking(block["thinking"].string());
    } else if (!type.equals("redacted_thinking")) {
      add_block(block, parts);
    }
  }
  if (parts.empty()) return;
  role == Role::kUser ? chat.add_user(std::move(parts)) : chat.add_answer(std::move(parts));
}

void add_messages_tools(Value body, ChatRequest& chat) {
  for (const Value tool : body["tools"].items()) {
    if (tool["type"].is_set() && !tool["type"].equals("custom")) refuse_type("a tool", tool["type"]);
    chat.add_tool({tool["name"].string()}, tool["description"].string(), tool["input_schema"].raw(), tool["strict"]);
  }
  const Value choice = body["tool_choice"];
  const std::string type = choice["type"].string();
  if (type == "tool") chat.choose_tool({choice["name"].string()});
  if (type == "any") chat.choose_tools("required");
  if (type == "auto" || type == "none") chat.choose_tools(type);
}

void write_thinking(json::Writer& out, Value body, Translation& result) {
  const Value type = body["thinking"]["type"];
  const Value effort = body["output_config"]["effort"];
  if (type.equals("disabled") || type.equals("between_tools")) result.thinks = false;
  if (type.equals("enabled") && !effort.is_set()) result.thinks = true;
  result.thinking_budget =
      static_cast<size_t>(std::max<int64_t>(body["thinking"]["budget_tokens"].integer().value_or(0), 0));
  // Claude Code sends an effort beside `adaptive` though the person set none.
  if (!type.equals("adaptive") && result.thinks != false) copy_field(out, "reasoning_effort", effort);
}

}  // namespace

std::string chat_from_messages(Value body, bool counts_tokens, const TranslationContext& context) {
  for (const std::string_view name : {"mcp_servers", "container"}) {
    if (body[name].has_children() || body[name].is_string()) refuse_to_translate(concat('`', name, '`'));
  }
  ChatRequest chat(context);
  chat.add_system(system_parts_of(body["system"]));
  for (const Value message : body["messages"].items()) add_turn(message, chat);
  add_messages_tools(body, chat);

  json::Writer out;
  copy_field(out.begin_object(), "model", body["model"]);
  chat.write_prompt(out);
  if (counts_tokens) return out.end_object().take();
  chat.write_settings(out, body, body["max_tokens"]);
  if (body["stop_sequences"].has_children()) copy_field(out, "stop", body["stop_sequences"]);
  if (chat.has_tools() && body["tool_choice"]["disable_parallel_tool_use"].is_true())
    out.field("parallel_tool_calls", false);
  if (chat.ends_with_answer()) {
    if (context.server.is_hosted) refuse_to_translate("a last message that is the assistant's");
    out.field("continue_final_message", true).field("add_generation_prompt", false);
  }
  const Value format = body["output_format"].is_set() ? body["output_format"] : body["output_config"]["format"];
  if (format["schema"].is_set()) {
    out.key("response_format")
        .raw(concat(R"({"type":"json_schema","json_schema":{"name":"output","schema":)", format["schema"].raw(), "}}"));
  }
  write_thinking(out, body, context.result);
  return out.end_object().take();
}

}  // namespace reckon::api
