#include "api/replaceable_stream.h"

#include "api/chat/reply_edits.h"
#include "api/format.h"
#include "api/sse.h"
#include "base/text.h"

namespace reckon::api {
namespace {

std::string_view index_field(Api api) { return api == Api::kMessages ? "index" : "output_index"; }

}  // namespace

std::string ReplaceableStream::pass(std::string_view events) {
  std::string out;
  EventFramer framer;
  framer.add(events);
  while (const auto frame = framer.next()) {
    std::string joined;
    if (const auto event = json::Document::parse(event_data(frame->bytes, joined).value_or(""))) {
      format_of(api_).read_delta(event->root(), content_);
      has_call_ = has_call_ || !content_.tool_calls.empty() || event->root()["item"]["type"].equals("function_call");
      has_output_ = has_output_ || !trim(content_.text).empty() || !trim(content_.thinking).empty();
      content_ = {.tool_calls = std::move(content_.tool_calls)};
    }
    held_bytes_ += held_.emplace_back(frame->bytes).size();
    if (has_output_ && !has_call_) out += release();
  }
  if (!framer.unfinished().empty()) held_.emplace_back(framer.unfinished());
  return out;
}

std::string ReplaceableStream::release() {
  std::string out;
  for (const std::string& event : std::exchange(held_, {})) out += send(event);
  held_bytes_ = 0;
  return out;
}

void ReplaceableStream::begin_next_reply() {
  content_ = {};
  held_.clear();
  held_bytes_ = 0;
  has_output_ = has_call_ = false;
  goes_on_ = events_ > 0;
  earlier_blocks_ = blocks_;
  earlier_items_ += std::exchange(items_, {});
}

std::string ReplaceableStream::send(const std::string& event) {
  if (api_ == Api::kChat) {
    ++events_;
    if (id_.empty()) id_ = stream_id(event);
    return goes_on_ ? as_continuation(event, id_) : event;
  }
  std::string joined;
  const auto document = json::Document::parse(event_data(event, joined).value_or(""));
  if (!document || !document->root().is_object()) return event;
  const json::Value root = document->root();
  json::Splice edits(*document);
  if (goes_on_ && !join(root, edits)) return "";
  ++events_;
  if (id_.empty()) id_ = root["response"]["id"].raw();
  if (const auto index = root[index_field(api_)].integer(); index && *index < INT32_MAX)
    blocks_ = std::max(blocks_, earlier_blocks_ + *index + 1);
  if (root["type"].equals("response.output_item.done")) append(items_, root["item"].raw(), ',');
  return goes_on_ ? concat("event: ", root["type"].string(), '\n', data_event(edits.text())) : event;
}

bool ReplaceableStream::join(json::Value event, json::Splice& edits) const {
  const json::Value type = event["type"];
  if (type.equals("message_start") || type.equals("response.created") || type.equals("response.in_progress"))
    return false;
  if (const auto index = event[index_field(api_)].integer(); index && *index < INT32_MAX)
    edits.set(index_field(api_), concat(earlier_blocks_ + *index));
  if (event["sequence_number"].exists()) edits.set("sequence_number", concat(events_));
  if (keeps_id_ && !id_.empty() && event["response"].is_object()) edits.set("response.id", id_);
  if (const json::Value output = event["response"]["output"]; output.is_array() && output.has_children())
    edits.set("response.output", concat('[', earlier_items_, output.raw().substr(1)));
  return true;
}

}  // namespace reckon::api
