#include "cache/replay.h"

#include "api/format.h"
#include "api/usage.h"
#include "base/crypto.h"

namespace reckon::cache {
namespace {

constexpr std::string_view kReplayedMark = "_cached_";

std::string build_reply(api::ReplyTerms terms, const std::string& model, const api::ReplyContent& content,
                        const Usage& usage) {
  using Cause = api::ReplyEnding::Cause;
  const auto builder = api::ReplyBuilder::make(std::move(terms));
  builder->begin(model);
  builder->add(api::ReplyBuilder::Kind::kThinking, content.thinking);
  builder->add(api::ReplyBuilder::Kind::kText, content.text);
  builder->finish({content.stop_sequence.empty() ? Cause::kEnd : Cause::kStopSequence, content.stop_sequence, usage});
  return builder->take_output();
}

std::string new_id(api::Api api, const std::string& stored_id) {
  constexpr size_t kRandomBytes = 12;
  const std::string random = random_hex(kRandomBytes);
  if (api == api::Api::kResponses) return concat(stored_id, kReplayedMark, random);
  return (api == api::Api::kMessages ? "msg_" : "chatcmpl-") + random;
}

}  // namespace

bool is_storable(const api::ReplyContent& content) {
  return content.has_stopped && !content.was_cut_off && !content.has_error && !content.has_other_parts &&
         content.tool_calls.empty() && !trim(content.text).empty();
}

std::string as_whole_reply(api::ReplyTerms terms, const std::string& model, const api::ReplyContent& content,
                           const Usage& usage, const std::string& id) {
  terms.streams = false;
  terms.id = id;
  return build_reply(std::move(terms), model, content, usage);
}

std::string replay(std::string_view stored, api::ReplyTerms terms) {
  const json::Document document = json::Document::parse(stored).or_throw();
  const json::Value reply = document.root();
  terms.id = new_id(terms.api, reply["id"].string());
  if (!terms.streams) {
    json::Splice edits(document);
    edits.set("id", json::quoted(terms.id));
    return edits.text();
  }
  api::ReplyContent content;
  api::format_of(terms.api).read_reply(reply, content);
  Usage usage;
  api::read_usage(reply["usage"], usage);
  return build_reply(std::move(terms), reply["model"].string(), content, usage);
}

std::string_view original_response_id(std::string_view id) { return id.substr(0, id.find(kReplayedMark)); }

}  // namespace reckon::cache
