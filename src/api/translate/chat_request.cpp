#include "api/translate/chat_request.h"

#include "base/hash.h"

namespace reckon::api {
namespace {

constexpr size_t kLongestToolName = 64;  // OpenAI's limit.

void move_parts(ChatRequest::Parts from, ChatRequest::Parts& to) { std::ranges::move(from, std::back_inserter(to)); }

void write_content(json::Writer& out, const ChatRequest::Parts& parts) {
  if (std::ranges::none_of(parts, &ChatRequest::Part::is_image)) {
    std::string text;
    for (const ChatRequest::Part& part : parts) append(text, text.empty() ? "" : "\n", part.content);
    out.value(text);
    return;
  }
  out.begin_array();
  for (const auto& [content, is_image] : parts) {
    out.begin_object().field("type", is_image ? "image_url" : "text");
    is_image ? out.key("image_url").begin_object().field("url", content).end_object() : out.field("text", content);
    out.end_object();
  }
  out.end_array();
}

}  // namespace

void ChatRequest::add_waiting_images() {
  if (!waiting_images_.empty()) messages_.push_back({"user", std::exchange(waiting_images_, {})});
}

ChatRequest::Message& ChatRequest::add(std::string_view role) {
  if (role != "tool") add_waiting_images();
  return messages_.emplace_back(Message{role});
}

ChatRequest::Message& ChatRequest::answer() {
  return !messages_.empty() && messages_.back().role == "assistant" ? messages_.back() : add("assistant");
}

// A later one stays in its place, since moving it to the front would lose the conversation's cache.
void ChatRequest::add_system(Parts parts) {
  if (parts.empty()) return;
  if (messages_.size() == 1 && messages_[0].role == "system") return move_parts(std::move(parts), messages_[0].parts);
  add(!messages_.empty() && context_.family.takes_one_system_message ? "user" : "system").parts = std::move(parts);
}

void ChatRequest::add_user(Parts parts) {
  Parts all = std::exchange(waiting_images_, {});
  move_parts(std::move(parts), all);
  add("user").parts = std::move(all);
}

void ChatRequest::add_tool_result(std::string call_id, Parts parts) {
  Message& message = add("tool");
  message.call_id = std::move(call_id);
  for (Part& part : parts) (part.is_image ? waiting_images_ : message.parts).push_back(std::move(part));
}

void ChatRequest::add_answer(Parts parts) { move_parts(std::move(parts), answer().parts); }

void ChatRequest::add_thinking(std::string_view text) {
  if (!text.empty()) answer().thinking += text;
}

void ChatRequest::add_tool_call(std::string_view id, const ClientTool& tool, std::string_view arguments) {
  json::Writer call;
  call.begin_object().field("id", id).field("type", "function").key("function").begin_object();
  call.field("name", name_for_replica(tool)).field("arguments", arguments.empty() ? "{}" : arguments);
  answer().tool_calls.push_back(call.end_object().end_object().take());
}

std::string ChatRequest::name_for_replica(const ClientTool& tool) {
  std::string name = tool.name;
  if (!tool.name_space.empty()) name = concat(tool.name_space, tool.name_space.ends_with("__") ? "" : "__", name);
  if (name.size() > kLongestToolName) {
    const std::string hash = hex(hash64(name));
    name = concat(name.substr(0, kLongestToolName - hash.size() - 1), '_', hash);
  }
  if (name != tool.name || tool.kind != ClientTool::Kind::kFunction) context_.result.tools.try_emplace(name, tool);
  return name;
}

void ChatRequest::add_tool(const ClientTool& tool, std::string_view description, std::string_view schema,
                           json::Value strict) {
  const std::string name = name_for_replica(tool);
  if (!tool_names_.insert(name).second) return;
  json::Writer out;
  out.begin_object().field("type", "function").key("function").begin_object().field("name", name);
  if (!description.empty()) out.field("description", description);
  out.key("parameters").raw(schema.starts_with('{') ? schema : R"({"type":"object","properties":{}})");
  if (strict.is_true()) out.field("strict", true);
  tools_.push_back(out.end_object().end_object().take());
}

void ChatRequest::choose_tool(const ClientTool& tool) {
  tool_choice_ = concat(R"({"type":"function","function":{"name":)", json::quoted(name_for_replica(tool)), "}}");
}

bool ChatRequest::ends_with_answer() const {
  if (messages_.empty()) return false;
  const Message& last = messages_.back();
  return last.role == "assistant" && last.tool_calls.empty() && !last.parts.empty();
}

void ChatRequest::write_message(json::Writer& out, const Message& message) {
  out.begin_object().field("role", message.role);
  if (message.role == "tool") out.field("tool_call_id", message.call_id);
  write_content(out.key("content"), message.parts);
  if (!message.thinking.empty()) out.field("reasoning_content", message.thinking);
  if (!message.tool_calls.empty()) out.key("tool_calls").raw(concat('[', join(message.tool_calls, ","), ']'));
  out.end_object();
}

void ChatRequest::write_prompt(json::Writer& out) {
  add_waiting_images();
  out.key("messages").begin_array();
  for (const Message& message : messages_) write_message(out, message);
  out.end_array();
  if (has_tools()) out.key("tools").raw(concat('[', join(tools_, ","), ']'));
}

void ChatRequest::write_settings(json::Writer& out, json::Value body, json::Value output_limit) const {
  if (has_tools() && !tool_choice_.empty()) out.key("tool_choice").raw(tool_choice_);
  copy_field(out, context_.server.name == "openai" ? "max_completion_tokens" : "max_tokens", output_limit);
  copy_fields(out, body, {"temperature", "top_p"});
  if (!context_.server.is_hosted) copy_fields(out, body, {"top_k", "chat_template_kwargs", "cache_salt"});
  if (body["stream"].is_true()) out.field("stream", true).key("stream_options").raw(R"({"include_usage":true})");
}

}  // namespace reckon::api
