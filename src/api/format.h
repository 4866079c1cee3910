// Where the APIs differ. chat/, responses/ and messages/ each fill in one Format.
#pragma once

#include "api/reply_content.h"
#include "api/view.h"
#include "decision/decision.h"

namespace reckon::api {

struct ReplyFacts {
  Usage usage;
  std::string response_id;  // On the Responses API.
};

// What a stream's events have said so far.
struct StreamProgress {
  ReplyFacts facts;
  bool has_ended = false;         // Its closing event has come.
  bool choices_finished = false;  // Which on Chat Completions may be all that comes.
  bool is_only_usage = false;     // Of the last event.
};

struct Format {
  std::string_view turns_field;
  std::string_view system_field;  // "" where the system prompt is a turn.
  std::string_view effort_field;
  // Adds the prompt, and what else only this API can say.
  void (*read_request)(json::Value body, View& view);

  size_t announcements;  // The events that a stream opens with before the replica has read the prompt.
  // It runs for every event of every stream, so it reads no more than relaying needs.
  void (*follow_event)(json::Value event, StreamProgress& progress);

  void (*read_reply)(json::Value reply, ReplyContent& into);
  void (*read_delta)(json::Value event, ReplyContent& into);

  std::string (*error_body)(const Error& error);
  std::string (*error_event)(const Error& error, size_t events_before);
};

extern const Format kChatFormat;
extern const Format kCompletionsFormat;
extern const Format kResponsesFormat;
extern const Format kMessagesFormat;
extern const Format kUnknownFormat;  // For the other routes, such as embeddings.

const Format& format_of(Api api);

// A stream names a tool call by its index. Null for one that is out of range.
ToolCall* tool_call_at(json::Value index, ReplyContent& content);

}  // namespace reckon::api
