// OpenAI's Chat Completions, and the older Completions, whose replies have the same frame.
#include "api/format.h"

#include <cmath>

#include "api/errors.h"
#include "api/turns.h"
#include "api/usage.h"
#include "base/text.h"

namespace reckon::api {
namespace {

using json::Value;

bool can_ask_for_usage(Value body) {
  const Value options = body["stream_options"];
  const auto is_off = [](Value flag) { return !flag.is_set() || flag.is_false(); };
  return (!options.is_set() || options.is_object()) && is_off(options["include_usage"]) &&
         is_off(options["continuous_usage_stats"]);
}

void read_chat_request(Value body, View& view) {
  add_messages(view, body["messages"]);
  view.prefilled = view.prefilled || body["continue_final_message"].is_true();
  view.can_ask_for_usage = view.streams && can_ask_for_usage(body);
}

void read_completion_request(Value body, View& view) {
  add_content(view, Role::kUser, 1, body["prompt"]);
  view.can_ask_for_usage = view.streams && can_ask_for_usage(body);
}

void follow_chunk(Value chunk, StreamProgress& progress) {
  const Value usage = chunk["usage"];
  const Value choices = chunk["choices"];
  read_usage(usage, progress.facts.usage);
  for (const Value choice : choices.items()) progress.choices_finished = choice["finish_reason"].is_set();
  progress.is_only_usage = usage.is_object() && !choices.has_children();
}

// The alternatives are summed, since one less the token's own probability rounds to 0 where the model is sure.
TokenOdds odds_of(Value token) {
  TokenOdds odds{token["token"].string()};
  const Value alternatives = token["top_logprobs"];
  if (alternatives.size() < 2) odds.others = -std::expm1(token["logprob"].number().value_or(0));
  for (const Value other : alternatives.items()) {
    if (alternatives.size() >= 2 && !same_ignoring_case(trim(other["token"].string()), trim(odds.text)))
      odds.others += std::exp(other["logprob"].number().value_or(-INFINITY));
  }
  return odds;
}

// A whole reply has a message where a chunk has a delta, and Completions have neither.
void read_choices(Value reply, ReplyContent& into) {
  for (const Value choice : reply["choices"].items()) {
    if (choice["index"].integer().value_or(0) != 0) continue;
    const bool is_delta = choice["delta"].exists();
    const Value message = choice[is_delta ? "delta" : "message"];
    (message.exists() ? message["content"] : choice["text"]).append_string(into.text);
    message[message["reasoning"].is_string() ? "reasoning" : "reasoning_content"].append_string(into.thinking);
    for (const Value call : message["tool_calls"].items()) {
      ToolCall* own = is_delta ? tool_call_at(call["index"], into) : &into.tool_calls.emplace_back();
      if (own == nullptr) continue;
      call["function"]["name"].append_string(own->name);
      call["function"]["arguments"].append_string(own->arguments);
    }
    for (const Value token : choice["logprobs"]["content"].items()) into.tokens.push_back(odds_of(token));
    into.was_cut_off = into.was_cut_off || choice["finish_reason"].equals("length");
    into.has_stopped = into.has_stopped || choice["finish_reason"].equals("stop");
    into.has_other_parts = into.has_other_parts || message["refusal"].is_set() || message["annotations"].has_children();
  }
}

constexpr Format with_request(void (*read_request)(Value, View&)) {
  return {.turns_field = "messages",
          .system_field = "",
          .effort_field = "reasoning_effort",
          .read_request = read_request,
          .announcements = 0,
          .follow_event = follow_chunk,
          .read_reply = read_choices,
          .read_delta = read_choices,
          .error_body = openai_error_body,
          .error_event = openai_error_event};
}

}  // namespace

const Format kChatFormat = with_request(read_chat_request);
const Format kCompletionsFormat = with_request(read_completion_request);

}  // namespace reckon::api
