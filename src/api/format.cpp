#include "api/format.h"

#include "api/errors.h"
#include "api/usage.h"

namespace reckon::api {

const Format kUnknownFormat{
    .turns_field = "messages",
    .system_field = "",
    .effort_field = "reasoning_effort",
    .read_request = [](json::Value body, View& view) { view.prompt_tokens = body.raw().size() / kBytesPerToken; },
    .announcements = 0,
    .follow_event = [](json::Value event,
                       StreamProgress& progress) { read_reported_usage(event, progress.facts.usage); },
    .read_reply = [](json::Value /*reply*/, ReplyContent& /*into*/) {},
    .read_delta = [](json::Value /*event*/, ReplyContent& /*into*/) {},
    .error_body = openai_error_body,
    .error_event = openai_error_event};

const Format& format_of(Api api) {
  switch (api) {
    case Api::kChat: return kChatFormat;
    case Api::kCompletions: return kCompletionsFormat;
    case Api::kResponses: return kResponsesFormat;
    case Api::kMessages: return kMessagesFormat;
    case Api::kOther:
    case Api::kModels:
    case Api::kFeedback: break;
  }
  return kUnknownFormat;
}

ToolCall* tool_call_at(json::Value index, ReplyContent& content) {
  constexpr int64_t kMostToolCalls = 1024;
  const int64_t at = index.integer().value_or(0);
  if (at < 0 || at >= kMostToolCalls) return nullptr;
  if (at >= std::ssize(content.tool_calls)) content.tool_calls.resize(static_cast<size_t>(at) + 1);
  return &content.tool_calls[static_cast<size_t>(at)];
}

}  // namespace reckon::api
