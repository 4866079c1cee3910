// OpenAI's Responses API.
#include "api/format.h"

#include "api/errors.h"
#include "api/turns.h"
#include "api/usage.h"
#include "base/text.h"

namespace reckon::api {
namespace {

using json::Value;

void read_responses_request(Value body, View& view) {
  add_content(view, Role::kSystem, 0, body["instructions"]);
  body["input"].is_string() ? add_content(view, Role::kUser, 1, body["input"]) : add_messages(view, body["input"]);
  view.earlier_response = body["previous_response_id"].string();
  view.runs_in_background = is_on(body["background"]);
}

void follow_responses_event(Value event, StreamProgress& progress) {
  const Value type = event["type"];
  progress.has_ended = progress.has_ended || type.equals("response.completed") || type.equals("response.incomplete");
  if (progress.facts.response_id.empty()) progress.facts.response_id = event["response"]["id"].string();
  read_usage(event["response"]["usage"], progress.facts.usage);
}

void read_output_item(Value item, ReplyContent& into) {
  const Value type = item["type"];
  if (type.equals("function_call")) into.tool_calls.push_back({item["name"].string(), item["arguments"].string()});
  for (const Value part : item["content"].items())
    part["text"].append_string(type.equals("reasoning") ? into.thinking : into.text);
}

// Some servers give no status.
void read_ending(Value response, ReplyContent& into) {
  into.has_stopped = !response["status"].is_set() || response["status"].equals("completed");
  into.response_id = response["id"].string();
  for (const Value item : response["output"].items()) {
    const Value type = item["type"];
    const bool is_known = type.equals("message") || type.equals("reasoning") || type.equals("function_call");
    into.has_other_parts = into.has_other_parts || !is_known || item["summary"].has_children() ||
                           item["encrypted_content"].is_set() || item["content"].at(0)["annotations"].has_children();
  }
}

void read_response(Value response, ReplyContent& into) {
  for (const Value item : response["output"].items()) read_output_item(item, into);
  into.was_cut_off = response["status"].equals("incomplete");
  read_ending(response, into);
}

void read_responses_delta(Value event, ReplyContent& into) {
  const Value type = event["type"];
  if (type.equals("response.output_text.delta")) event["delta"].append_string(into.text);
  if (type.equals("response.reasoning_text.delta")) event["delta"].append_string(into.thinking);
  if (type.equals("response.output_item.done") && event["item"]["type"].equals("function_call"))
    read_output_item(event["item"], into);
  if (type.equals("response.completed")) read_ending(event["response"], into);
  into.was_cut_off = into.was_cut_off || event["response"]["status"].equals("incomplete");
}

// The API's event has its fields at the top, while the SDK raises only on an "error" member.
std::string responses_error_event(const Error& error, size_t events_before) {
  json::Writer out;
  out.begin_object().field("type", "error").field("code", names_of(error.fault).code).field("message", error.line());
  out.key("param").raw("null").field("sequence_number", events_before);
  write_openai_error(out, error);
  return concat("event: error\ndata: ", out.end_object().take(), "\n\n");
}

}  // namespace

const Format kResponsesFormat{.turns_field = "input",
                              .system_field = "instructions",
                              .effort_field = "reasoning.effort",
                              .read_request = read_responses_request,
                              .announcements = 2,
                              .follow_event = follow_responses_event,
                              .read_reply = read_response,
                              .read_delta = read_responses_delta,
                              .error_body = openai_error_body,
                              .error_event = responses_error_event};

}  // namespace reckon::api
