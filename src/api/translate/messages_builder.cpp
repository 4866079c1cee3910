#include "api/translate/reply_builder.h"

namespace reckon::api {
namespace {

class MessagesBuilder final : public ReplyBuilder {
 public:
  using ReplyBuilder::ReplyBuilder;

 private:
  void write_begin() override {
    json::Writer out = begin_event("message_start");
    write_head(out.key("message")).key("content").raw("[]").key("stop_reason").raw("null");
    out.key("stop_sequence").raw("null").key("usage").begin_object();
    out.field("input_tokens", terms_.prompt_tokens).field("output_tokens", 0).end_object();
    end_event(out.end_object());
  }

  void write_open() override {
    json::Writer out = begin_block_event("content_block_start");
    write_block(out.key("content_block"), blocks_.back(), "");
    end_event(out);
  }

  void write_piece(std::string_view piece) override {
    const Kind kind = blocks_.back().kind;
    if (kind == Kind::kThinking) write_delta("thinking_delta", "thinking", piece);
    if (kind == Kind::kText) write_delta("text_delta", "text", piece);
    if (kind == Kind::kToolCall) write_delta("input_json_delta", "partial_json", piece);
  }

  void write_close() override {
    if (blocks_.back().kind == Kind::kThinking) write_delta("signature_delta", "signature", nonce_);
    json::Writer out = begin_block_event("content_block_stop");
    end_event(out);
  }

  void write_end() override {
    json::Writer out = begin_event("message_delta");
    write_stop(out.key("delta").begin_object());
    write_usage(out.end_object());
    end_event(out);
    json::Writer last = begin_event("message_stop");
    end_event(last);
  }

  [[nodiscard]] std::string whole() const override {
    json::Writer out;
    write_head(out).key("content").begin_array();
    // Arguments that are not JSON cannot be an `input`, and an empty one would have the client run the tool.
    for (const Block& block : blocks_) {
      const bool is_malformed = block.kind == Kind::kToolCall && !is_json_object(block.content);
      write_block(out, is_malformed ? Block{Kind::kText, concat(block.tool.name, ' ', block.content)} : block, nonce_);
    }
    write_stop(out.end_array());
    write_usage(out);
    return out.end_object().take();
  }

  json::Writer begin_event(std::string_view type) {
    event_type_ = type;
    json::Writer out;
    out.begin_object().field("type", type);
    return out;
  }

  json::Writer begin_block_event(std::string_view type) {
    json::Writer out = begin_event(type);
    out.field("index", blocks_.size() - 1);
    return out;
  }

  void end_event(json::Writer& out) { emit(event_type_, out.end_object().take()); }

  void write_delta(std::string_view type, std::string_view field, std::string_view piece) {
    json::Writer out = begin_block_event("content_block_delta");
    end_event(out.key("delta").begin_object().field("type", type).field(field, piece).end_object());
  }

  json::Writer& write_head(json::Writer& out) const {
    out.begin_object().field("id", "msg_" + nonce_).field("type", "message");
    return out.field("role", "assistant").field("model", model_);
  }

  // Clients need a signature on thinking, and nothing here checks it.
  static void write_block(json::Writer& out, const Block& block, std::string_view signature) {
    out.begin_object();
    if (block.kind == Kind::kThinking)
      out.field("type", "thinking").field("thinking", block.content).field("signature", signature);
    if (block.kind == Kind::kText) out.field("type", "text").field("text", block.content);
    if (block.kind == Kind::kToolCall) {
      out.field("type", "tool_use").field("id", block.call_id).field("name", block.tool.name);
      out.key("input").raw(block.content.empty() ? "{}" : trim(block.content));
    }
    out.end_object();
  }

  [[nodiscard]] std::string_view stop_reason() const {
    using Cause = ReplyEnding::Cause;
    if (ending_.cause == Cause::kLength) return "max_tokens";
    if (has_whole_tool_calls()) return "tool_use";
    if (ending_.cause == Cause::kStopSequence) return "stop_sequence";
    return ending_.cause == Cause::kFiltered ? "refusal" : "end_turn";
  }

  void write_stop(json::Writer& out) const {
    const std::string_view reason = stop_reason();
    out.field("stop_reason", reason).key("stop_sequence");
    reason == "stop_sequence" ? out.value(ending_.stop_sequence) : out.raw("null");
  }

  // This API's count of the input leaves out what the cache read or stored.
  void write_usage(json::Writer& out) const {
    const Usage& usage = ending_.usage;
    const int64_t input = usage.input.value_or(0);
    const int64_t cached = std::min(usage.cached.value_or(0), input);
    const int64_t written = std::clamp<int64_t>(ending_.cache_written, 0, input - cached);
    out.key("usage").begin_object().field("input_tokens", input - cached - written);
    if (usage.cached) out.field("cache_read_input_tokens", cached).field("cache_creation_input_tokens", written);
    if (usage.reasoning)
      out.key("output_tokens_details").begin_object().field("reasoning_tokens", *usage.reasoning).end_object();
    out.field("output_tokens", usage.output.value_or(0)).end_object();
  }

  std::string_view event_type_;
};

}  // namespace

std::unique_ptr<ReplyBuilder> make_messages_builder(ReplyTerms terms) {
  return std::make_unique<MessagesBuilder>(std::move(terms));
}

}  // namespace reckon::api
