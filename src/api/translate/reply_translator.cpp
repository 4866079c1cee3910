#include "api/translate/reply_translator.h"

#include <ranges>

#include "api/replica_error.h"
#include "api/stream_error.h"
#include "api/usage.h"

namespace reckon::api {

using json::Value;

namespace {

bool is_given_up(Value choice) {
  return choice["finish_reason"].equals("abort") || choice["finish_reason"].equals("error");
}

}  // namespace

bool ReplyTranslator::read_whole(std::string_view body) {
  const auto document = json::Document::parse(body);
  if (!document) return false;
  const Value reply = document->root();
  if (!(from_ == Api::kChat ? reply["choices"].has_children() : reply["content"].is_array())) return false;
  if (from_ == Api::kChat) {
    if (is_given_up(reply["choices"].at(0))) return false;
    read_chat(reply);
  } else {
    builder_->begin(reply["model"].string());
    for (const Value block : reply["content"].items()) read_messages_block(block, /*is_whole=*/true);
    read_messages_ending(reply, reply["usage"]);
  }
  finish();
  return true;
}

void ReplyTranslator::read_stream(std::string_view bytes) {
  framer_.add(bytes);
  while (const auto frame = framer_.next()) read_event(frame->bytes);
}

// A last event may lack its blank line, and some servers never send [DONE].
void ReplyTranslator::end_stream() {
  read_event(framer_.unfinished());
  if (has_finish_reason_ && !builder_->has_ended()) finish();
}

void ReplyTranslator::finish() {
  pass_on_calls(/*is_end=*/true);
  builder_->finish(std::move(ending_));
}

void ReplyTranslator::read_event(std::string_view event) {
  std::string joined;
  const auto data = event_data(event, joined);
  if (!data || builder_->has_ended()) return;
  ++events_;
  if (data->starts_with("[DONE]") && builder_->has_begun()) return finish();
  const auto document = json::Document::parse(*data);
  if (!document) return;
  if (const auto error = read_stream_error(document->root()))
    return builder_->fail(read_replica_error(error->status, error->body));
  from_ == Api::kChat ? read_chat(document->root()) : read_messages_event(document->root());
}

void ReplyTranslator::read_chat(Value chunk) {
  using Cause = ReplyEnding::Cause;
  builder_->begin(chunk["model"].string());
  read_usage(chunk["usage"], ending_.usage);
  ending_.cache_written =
      chunk["usage"]["prompt_tokens_details"]["created_cache_tokens"].integer().value_or(ending_.cache_written);
  const Value choice = chunk["choices"].at(0);
  const bool is_whole = !choice["delta"].exists();
  const Value message = choice[is_whole ? "message" : "delta"];
  add_text(Kind::kThinking, message[message["reasoning"].is_string() ? "reasoning" : "reasoning_content"]);
  add_text(Kind::kText, message["content"]);
  for (const Value part : message["content"].items()) add_text(Kind::kText, part["text"]);
  add_text(Kind::kText, message["refusal"]);
  for (const Value piece : message["tool_calls"].items()) read_chat_call(piece, is_whole);
  pass_on_calls(/*is_end=*/false);

  const Value reason = choice["finish_reason"];
  if (reason.string().empty()) return;
  if (is_given_up(choice))
    return builder_->fail({Fault::kUpstream, "the replica gave up the request", "", "try again"});
  has_finish_reason_ = true;
  ending_.stop_sequence = choice[choice["stop_reason"].is_set() ? "stop_reason" : "matched_stop"].string();
  if (!ending_.stop_sequence.empty()) ending_.cause = Cause::kStopSequence;
  if (reason.equals("length")) ending_.cause = Cause::kLength;
  if (reason.equals("content_filter")) ending_.cause = Cause::kFiltered;
}

void ReplyTranslator::add_text(Kind kind, Value text) {
  std::string piece = text.string();
  if (piece.empty()) return;
  if (next_call_ == calls_.size()) return builder_->add(kind, piece);
  held_bytes_ += sizeof(held_text_[0]) + piece.size();
  held_text_.emplace_back(kind, std::move(piece));
}

// Some servers give every call the same index, or none, and then only a new id tells them apart.
void ReplyTranslator::read_chat_call(Value piece, bool is_whole) {
  const std::optional<int64_t> index = piece["index"].integer();
  const std::string id = piece["id"].string();
  const auto newest_first = std::views::reverse(calls_);
  const auto known = std::ranges::find(newest_first, index, &PendingCall::index);
  const bool is_new = is_whole || known == newest_first.end() ||
                      (!id.empty() && !known->id.empty() && id != known->id && piece["function"]["name"].is_set());
  PendingCall& call = is_new ? calls_.emplace_back(PendingCall{index}) : *known;
  if (call.id.empty()) call.id = id;
  if (const std::string name = piece["function"]["name"].string(); name != call.name) call.name += name;
  const Value arguments = piece["function"]["arguments"];
  call.arguments += arguments.is_object() ? std::string(arguments.raw()) : arguments.string();
  held_bytes_ += (is_new ? sizeof call : 0) + id.size() + piece["function"].raw().size();
}

// The first unfinished call is passed on as it comes. What follows it waits until its arguments are whole.
void ReplyTranslator::pass_on_calls(bool is_end) {
  for (; next_call_ < calls_.size(); ++next_call_) {
    PendingCall& call = calls_[next_call_];
    if (!is_end && (call.name.empty() || call.arguments.empty())) return;
    if (call.name.empty()) continue;
    if (!std::exchange(call.has_begun, true)) builder_->begin_tool_call(call.id, call.name);
    builder_->add(Kind::kToolCall, std::string_view(call.arguments).substr(call.passed_on));
    call.passed_on = call.arguments.size();
    const bool is_waited_for = next_call_ + 1 < calls_.size() || !held_text_.empty();
    if (!is_end && !(is_waited_for && is_json_object(call.arguments))) return;
  }
  for (const auto& [kind, piece] : std::exchange(held_text_, {})) builder_->add(kind, piece);
}

void ReplyTranslator::read_messages_event(Value event) {
  const Value type = event["type"];
  const Value delta = event["delta"];
  if (type.equals("ping")) return;
  builder_->begin(event["message"]["model"].string());
  if (type.equals("message_start")) read_messages_ending({}, event["message"]["usage"]);
  if (type.equals("content_block_start")) read_messages_block(event["content_block"], /*is_whole=*/false);
  if (type.equals("content_block_delta")) {
    builder_->add(Kind::kThinking, delta["thinking"].string());
    builder_->add(Kind::kText, delta["text"].string());
    if (is_in_tool_use_) builder_->add(Kind::kToolCall, delta["partial_json"].string());
  }
  if (type.equals("message_delta")) read_messages_ending(delta, event["usage"]);
  if (type.equals("message_stop")) finish();
}

void ReplyTranslator::read_messages_block(Value block, bool is_whole) {
  builder_->add(Kind::kThinking, block["thinking"].string());
  builder_->add(Kind::kText, block["text"].string());
  is_in_tool_use_ = block["type"].equals("tool_use");
  if (!is_in_tool_use_) return;
  builder_->begin_tool_call(block["id"].string(), block["name"].string());
  if (is_whole) builder_->add(Kind::kToolCall, block["input"].raw());
}

void ReplyTranslator::read_messages_ending(Value stop, Value usage) {
  using Cause = ReplyEnding::Cause;
  read_usage(usage, ending_.usage);
  ending_.cache_written = usage["cache_creation_input_tokens"].integer().value_or(ending_.cache_written);
  const Value reason = stop["stop_reason"];
  if (reason.equals("max_tokens") || reason.equals("model_context_window_exceeded")) ending_.cause = Cause::kLength;
  if (reason.equals("refusal")) ending_.cause = Cause::kFiltered;
}

}  // namespace reckon::api
