#include "api/translate/chat_request.h"
#include "api/view.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr std::string_view kCustomToolSchema =
    R"({"type":"object","properties":{"input":{"type":"string"}},"required":["input"]})";

ClientTool search_tool() { return {"tool_search", "", ClientTool::Kind::kSearch}; }

ClientTool tool_named_by(Value item, ClientTool::Kind kind) {
  return {item["name"].string(), item["namespace"].string(), kind};
}

ChatRequest::Parts parts_of_content(Value content) {
  ChatRequest::Parts parts;
  if (content.is_string()) parts.push_back({content.string()});
  for (const Value part : content.items()) {
    const Value type = part["type"];
    if (type.equals("input_text") || type.equals("output_text") || type.equals("text") || type.equals("refusal")) {
      parts.push_back({part[type.equals("refusal") ? "refusal" : "text"].string()});
    } else if (type.equals("input_image") && part["image_url"].is_string()) {
      parts.push_back({part["image_url"].string(), true});
    } else {
      type.equals("input_image") ? refuse_to_translate("an image by its `file_id`", "send it as `image_url`")
                                 : refuse_type("a content part", type);
    }
  }
  return parts;
}

void add_responses_tool(Value tool, const std::string& name_space, ChatRequest& chat) {
  const Value type = tool["type"];
  const std::string description = tool["description"].string();
  if (type.equals("function")) {
    chat.add_tool({tool["name"].string(), name_space}, description, tool["parameters"].raw(), tool["strict"]);
  } else if (type.equals("custom")) {
    // Its grammar cannot be enforced, so the model is at least shown it.
    const std::string grammar = tool["format"]["definition"].string();
    chat.add_tool({tool["name"].string(), name_space, ClientTool::Kind::kCustom},
                  concat(description, grammar.empty() ? "" : "\n\nThe input follows this grammar:\n", grammar),
                  kCustomToolSchema);
  } else if (type.equals("tool_search") && tool["execution"].equals("client")) {
    chat.add_tool(search_tool(), description, tool["parameters"].raw());
  } else if (!is_web_search(tool) && !type.equals("image_generation")) {  // Codex offers these two unasked.
    refuse_type("a tool", type);
  }
}

void add_responses_tools(Value tools, ChatRequest& chat) {
  for (const Value tool : tools.items()) {
    if (!tool["type"].equals("namespace")) add_responses_tool(tool, "", chat);
    for (const Value member : tool["tools"].items()) add_responses_tool(member, tool["name"].string(), chat);
  }
}

void add_message_item(Value item, ChatRequest& chat) {
  ChatRequest::Parts parts = parts_of_content(item["content"]);
  switch (role_of(item["role"])) {
    case Role::kSystem: return chat.add_system(std::move(parts));
    case Role::kUser: return chat.add_user(std::move(parts));
    case Role::kAssistant: return chat.add_answer(std::move(parts));
    case Role::kTool: refuse_to_translate("a message whose role is " + quote(item["role"].string()));
  }
}

void add_item(Value item, ChatRequest& chat) {
  const Value type = item["type"];
  const std::string call_id = item["call_id"].string();
  if (!type.is_set() || type.equals("message")) {
    add_message_item(item, chat);
  } else if (type.equals("reasoning")) {
    for (const Value part : item[item["content"].has_children() ? "content" : "summary"].items())
      chat.add_thinking(part["text"].string());
  } else if (type.equals("function_call")) {
    chat.add_tool_call(call_id, tool_named_by(item, ClientTool::Kind::kFunction), item["arguments"].string());
  } else if (type.equals("custom_tool_call")) {
    chat.add_tool_call(call_id, tool_named_by(item, ClientTool::Kind::kCustom),
                       concat(R"({"input":)", json::quoted(item["input"].string()), "}"));
  } else if (type.equals("tool_search_call")) {
    chat.add_tool_call(call_id, search_tool(), item["arguments"].raw());
  } else if (type.equals("function_call_output") || type.equals("custom_tool_call_output")) {
    chat.add_tool_result(call_id, parts_of_content(item["output"]));
  } else if (type.equals("tool_search_output")) {
    chat.add_tool_result(call_id, {{std::string(item["tools"].raw())}});
    add_responses_tools(item["tools"], chat);
  } else if (type.equals("additional_tools")) {
    add_responses_tools(item["tools"], chat);
  } else {
    refuse_type("an input item", type);
  }
}

void read_tool_choice(Value choice, ChatRequest& chat) {
  const Value type = choice["type"];
  if (choice.equals("required") && !chat.has_tools())
    refuse_to_translate("a `tool_choice` that requires a server's tool");
  if (choice.is_string()) return chat.choose_tools(choice.string());
  if (type.equals("function")) return chat.choose_tool(tool_named_by(choice, ClientTool::Kind::kFunction));
  if (type.equals("custom")) return chat.choose_tool(tool_named_by(choice, ClientTool::Kind::kCustom));
  if (choice.is_set()) refuse_type("a `tool_choice`", type);
}

void write_response_format(json::Writer& out, Value format) {
  if (!format["type"].is_set() || format["type"].equals("text")) return;
  copy_field(out.key("response_format").begin_object(), "type", format["type"]);
  if (format["type"].equals("json_schema")) {
    copy_fields(out.key("json_schema").begin_object(), format, {"name", "description", "schema", "strict"});
    out.end_object();
  }
  out.end_object();
}

}  // namespace

std::string chat_from_responses(Value body, const TranslationContext& context) {
  for (const std::string_view name : {"previous_response_id", "conversation", "prompt"}) {
    if (body[name].is_set()) refuse_to_translate(concat('`', name, '`'), "send the whole conversation in `input`");
  }
  if (body["background"].is_true()) refuse_to_translate("`background`");
  if (body["top_logprobs"].integer() > 0) refuse_to_translate("`top_logprobs`");
  ChatRequest chat(context);
  add_responses_tools(body["tools"], chat);
  if (!body["instructions"].string().empty()) chat.add_system(parts_of_content(body["instructions"]));
  if (body["input"].is_string()) chat.add_user(parts_of_content(body["input"]));
  for (const Value item : body["input"].items()) add_item(item, chat);
  read_tool_choice(body["tool_choice"], chat);

  json::Writer out;
  copy_field(out.begin_object(), "model", body["model"]);
  chat.write_prompt(out);
  chat.write_settings(out, body, body["max_output_tokens"]);
  if (chat.has_tools()) copy_fields(out, body, {"parallel_tool_calls"});
  write_response_format(out, body["text"]["format"]);
  copy_field(out, "reasoning_effort", body["reasoning"]["effort"]);
  if (body["reasoning"]["effort"].equals("none")) context.result.thinks = false;
  return out.end_object().take();
}

}  // namespace reckon::api
