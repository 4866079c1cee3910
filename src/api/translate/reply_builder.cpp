#include "api/translate/reply_builder.h"

#include "api/errors.h"
#include "base/crypto.h"

namespace reckon::api {

bool is_json_object(std::string_view text) {
  if (!trim(text).ends_with('}')) return false;
  const auto document = json::Document::parse(text);
  return document && document->root().is_object();
}

ReplyTerms reply_terms_of(const RequestBody& body) {
  const json::Value root = body.root();
  ReplyTerms terms{body.route().api, body.view().streams, root["stream_options"]["include_usage"].is_true()};
  terms.prompt_tokens = body.view().prompt_tokens;
  if (terms.api != Api::kResponses) return terms;
  constexpr std::pair<std::string_view, std::string_view> kEchoedWithDefaults[] = {
      {"tools", "[]"}, {"tool_choice", "\"auto\""}, {"parallel_tool_calls", "true"}, {"metadata", "{}"}};
  for (const auto& [name, usual] : kEchoedWithDefaults)
    append(terms.echoed, ",\"", name, "\":", root[name].is_set() ? root[name].raw() : usual);
  std::erase_if(terms.echoed, [](char c) { return c == '\n' || c == '\r'; });  // An event's data is one line.
  return terms;
}

std::unique_ptr<ReplyBuilder> ReplyBuilder::make(ReplyTerms terms) {
  if (terms.api == Api::kMessages) return make_messages_builder(std::move(terms));
  return terms.api == Api::kResponses ? make_responses_builder(std::move(terms)) : make_chat_builder(std::move(terms));
}

ReplyBuilder::ReplyBuilder(ReplyTerms terms)
    : terms_(std::move(terms)),
      nonce_(random_hex(12)),
      created_(std::chrono::system_clock::now().time_since_epoch() / 1s),
      content_bytes_(terms_.echoed.size()) {}

void ReplyBuilder::emit(std::string_view type, std::string_view json) {
  if (!type.empty()) append(output_, "event: ", type, '\n');
  append(output_, "data: ", json, "\n\n");
  ++events_;
}

void ReplyBuilder::begin(std::string model) {
  if (std::exchange(has_begun_, true)) return;
  model_ = std::move(model);
  if (terms_.streams) write_begin();
}

void ReplyBuilder::open(Block block) {
  close();
  content_bytes_ += block.call_id.size() + block.tool.name.size();
  blocks_.push_back(std::move(block));
  is_open_ = true;
  if (terms_.streams) write_open();
}

void ReplyBuilder::close() {
  if (!is_open_) return;
  if (blocks_.back().kind == Kind::kToolCall && trim(blocks_.back().content).empty()) add(Kind::kToolCall, "{}");
  is_open_ = false;
  if (terms_.streams) write_close();
}

void ReplyBuilder::begin_tool_call(std::string id, std::string_view name) {
  const auto known = terms_.tools.find(name);
  if (id.empty()) id = concat("call_", nonce_, blocks_.size());
  open({Kind::kToolCall, "", std::move(id),
        known != terms_.tools.end() ? known->second : ClientTool{std::string(name)}});
}

void ReplyBuilder::add(Kind kind, std::string_view piece) {
  const bool goes_on = is_open_ && blocks_.back().kind == kind;
  if (piece.empty() || (!goes_on && kind == Kind::kToolCall)) return;
  if (!goes_on) open({kind});
  blocks_.back().content += piece;
  content_bytes_ += piece.size();
  if (terms_.streams) write_piece(piece);
}

bool ReplyBuilder::has_whole_tool_calls() const {
  return std::ranges::any_of(
      blocks_, [](const Block& block) { return block.kind == Kind::kToolCall && is_json_object(block.content); });
}

void ReplyBuilder::finish(ReplyEnding ending) {
  ending_ = std::move(ending);
  Usage& usage = ending_.usage;
  if (!usage.input) usage.input = terms_.prompt_tokens;
  if (!usage.output) usage.output = (content_bytes_ - terms_.echoed.size() + kBytesPerToken - 1) / kBytesPerToken;
  if (blocks_.empty()) open({Kind::kText});
  close();
  has_ended_ = true;
  terms_.streams ? write_end() : static_cast<void>(output_ = whole());
}

void ReplyBuilder::fail(const Error& error) {
  has_ended_ = true;
  write_failure(error);
}

void ReplyBuilder::write_failure(const Error& error) { output_ += error_event(terms_.api, error, events_++); }

}  // namespace reckon::api
