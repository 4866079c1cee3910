// Anthropic's Messages API.
#include "api/format.h"

#include "api/errors.h"
#include "api/turns.h"
#include "api/usage.h"
#include "base/text.h"

namespace reckon::api {
namespace {

using json::Value;

void read_messages_request(Value body, View& view) {
  add_content(view, Role::kSystem, 0, body["system"]);
  add_messages(view, body["messages"]);
}

void follow_messages_event(Value event, StreamProgress& progress) {
  const Value type = event["type"];
  progress.has_ended = progress.has_ended || type.equals("message_stop");
  read_usage(type.equals("message_start") ? event["message"]["usage"] : event["usage"], progress.facts.usage);
}

void read_stop(Value ending, ReplyContent& into) {
  const Value reason = ending["stop_reason"];
  into.was_cut_off = into.was_cut_off || reason.equals("max_tokens");
  into.has_stopped = into.has_stopped || reason.equals("end_turn") || reason.equals("stop_sequence");
  ending["stop_sequence"].append_string(into.stop_sequence);
}

bool is_other_block(Value block) {
  const Value type = block["type"];
  return (type.exists() && !type.equals("text") && !type.equals("thinking") && !type.equals("tool_use")) ||
         block["citations"].has_children();
}

void read_message(Value message, ReplyContent& into) {
  for (const Value block : message["content"].items()) {
    into.has_other_parts = into.has_other_parts || is_other_block(block);
    block["text"].append_string(into.text);
    block["thinking"].append_string(into.thinking);
    if (block["type"].equals("tool_use"))
      into.tool_calls.push_back({block["name"].string(), std::string(block["input"].raw())});
  }
  read_stop(message, into);
}

void read_messages_delta(Value event, ReplyContent& into) {
  const Value delta = event["delta"];
  delta["text"].append_string(into.text);
  delta["thinking"].append_string(into.thinking);
  if (event["content_block"]["type"].equals("tool_use"))
    into.tool_calls.push_back({event["content_block"]["name"].string()});
  if (!into.tool_calls.empty()) delta["partial_json"].append_string(into.tool_calls.back().arguments);
  into.has_other_parts = into.has_other_parts || is_other_block(event["content_block"]) || delta["citation"].is_set();
  read_stop(delta, into);
}

std::string messages_error_body(const Error& error) {
  json::Writer out;
  out.begin_object().field("type", "error").key("error").begin_object();
  out.field("type", names_of(error.fault).anthropic_type).field("message", error.line());
  return out.end_object().end_object().take();
}

std::string messages_error_event(const Error& error, size_t /*events_before*/) {
  return concat("event: error\ndata: ", messages_error_body(error), "\n\n");
}

}  // namespace

const Format kMessagesFormat{.turns_field = "messages",
                             .system_field = "system",
                             .effort_field = "output_config.effort",
                             .read_request = read_messages_request,
                             .announcements = 0,
                             .follow_event = follow_messages_event,
                             .read_reply = read_message,
                             .read_delta = read_messages_delta,
                             .error_body = messages_error_body,
                             .error_event = messages_error_event};

}  // namespace reckon::api
