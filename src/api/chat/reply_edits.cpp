#include "api/chat/reply_edits.h"

#include <functional>

#include "api/sse.h"
#include "base/text.h"
#include "json/splice.h"

namespace reckon::api {
namespace {

using ChoiceEdit = std::function<void(json::Value choice, json::Splice& edits)>;

// Anything that has no choices stays as it is.
std::string edit_reply(std::string_view text, const std::string& id, const ChoiceEdit& edit) {
  const auto reply = json::Document::parse(text);
  if (!reply || !reply->root()["choices"].is_array()) return std::string(text);
  std::vector<std::string> choices;
  for (const json::Value item : reply->root()["choices"].items()) {
    const auto choice = json::Document::parse(item.raw());
    if (!choice || !item.is_object()) return std::string(text);
    json::Splice edits(*choice);
    edit(choice->root(), edits);
    choices.push_back(edits.text());
  }
  json::Splice edits(*reply);
  edits.set("choices", concat("[", join(choices, ","), "]"));
  if (!id.empty()) edits.set("id", id);
  return edits.text();
}

std::string edit_events(std::string_view events, const std::string& id, const ChoiceEdit& edit) {
  std::string out;
  EventFramer framer;
  framer.add(events);
  while (const auto frame = framer.next()) {
    std::string joined;
    const auto data = event_data(frame->bytes, joined);
    std::string edited = data ? edit_reply(*data, id, edit) : "";
    out += !data || edited == *data ? std::string(frame->bytes) : data_event(std::move(edited));
  }
  return out += framer.unfinished();
}

}  // namespace

std::string without_logprobs(std::string_view bytes, bool is_stream) {
  const ChoiceEdit edit = [](json::Value choice, json::Splice& edits) {
    if (choice["logprobs"].is_set()) edits.set("logprobs", "null");
  };
  return is_stream ? edit_events(bytes, "", edit) : edit_reply(bytes, "", edit);
}

std::string stream_id(std::string_view events) {
  EventFramer framer;
  framer.add(events);
  while (const auto frame = framer.next()) {
    std::string joined;
    const auto chunk = json::Document::parse(event_data(frame->bytes, joined).value_or(""));
    if (chunk && chunk->root()["id"].is_string()) return std::string(chunk->root()["id"].raw());
  }
  return "";
}

// SDKs join the deltas' strings, so a second role would make it "assistantassistant".
std::string as_continuation(std::string_view events, const std::string& id) {
  return edit_events(events, id, [](json::Value choice, json::Splice& edits) {
    if (choice["delta"]["role"].exists()) edits.remove("delta.role");
  });
}

}  // namespace reckon::api
