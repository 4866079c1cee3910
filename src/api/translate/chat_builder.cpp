#include "api/translate/reply_builder.h"

namespace reckon::api {
namespace {

class ChatBuilder final : public ReplyBuilder {
 public:
  using ReplyBuilder::ReplyBuilder;

 private:
  void write_begin() override { write_chunk(R"({"role":"assistant","content":""})"); }

  void write_open() override {
    if (blocks_.back().kind != Kind::kToolCall) return;
    json::Writer out;
    write_call(out.begin_object().key("tool_calls").begin_array().begin_object().field("index", calls_++),
               blocks_.back());
    write_chunk(out.end_object().end_array().end_object().take());
  }

  void write_piece(std::string_view piece) override {
    json::Writer out;
    if (blocks_.back().kind == Kind::kToolCall) {
      out.begin_object().key("tool_calls").begin_array().begin_object().field("index", calls_ - 1);
      out.key("function").begin_object().field("arguments", piece).end_object().end_object().end_array();
    } else {
      blocks_.back().kind == Kind::kText ? out.begin_object().field("content", piece)
                                         : write_thinking(out.begin_object(), piece);
    }
    write_chunk(out.end_object().take());
  }

  void write_close() override {}

  void write_end() override {
    write_chunk("{}", json::quoted(finish_reason()));
    if (terms_.shows_usage) {
      json::Writer out = begin_reply();
      write_usage(out.key("choices").raw("[]"));
      emit("", out.end_object().take());
    }
    emit("", "[DONE]");
  }

  [[nodiscard]] std::string whole() const override {
    std::string text;
    std::string thinking;
    std::vector<const Block*> calls;
    for (const Block& block : blocks_)
      block.kind == Kind::kToolCall ? calls.push_back(&block)
                                    : append(block.kind == Kind::kText ? text : thinking, block.content);
    json::Writer out = begin_reply();
    out.key("choices").begin_array().begin_object().field("index", 0).field("finish_reason", finish_reason());
    out.key("message").begin_object().field("role", "assistant").key("content");
    text.empty() && !calls.empty() ? out.raw("null") : out.value(text);
    if (!thinking.empty()) write_thinking(out, thinking);
    if (!calls.empty()) {
      out.key("tool_calls").begin_array();
      for (const Block* call : calls) write_call(out.begin_object(), *call).end_object();
      out.end_array();
    }
    write_usage(out.end_object().end_object().end_array());
    return out.end_object().take();
  }

  [[nodiscard]] json::Writer begin_reply() const {
    json::Writer out;
    out.begin_object().field("id", "chatcmpl-" + nonce_).field("created", created_).field("model", model_);
    out.field("object", terms_.streams ? "chat.completion.chunk" : "chat.completion");
    return out;
  }

  void write_chunk(std::string_view delta, std::string_view finish_reason = "null") {
    json::Writer out = begin_reply();
    out.key("choices").raw(concat(R"([{"index":0,"delta":)", delta, R"(,"finish_reason":)", finish_reason, "}]"));
    emit("", out.end_object().take());
  }

  // vLLM has changed the field's name, and clients know one or the other.
  static json::Writer& write_thinking(json::Writer& out, std::string_view text) {
    return out.field("reasoning", text).field("reasoning_content", text);
  }

  static json::Writer& write_call(json::Writer& out, const Block& call) {
    out.field("id", call.call_id).field("type", "function").key("function").begin_object();
    return out.field("name", call.tool.name).field("arguments", call.content).end_object();
  }

  [[nodiscard]] std::string_view finish_reason() const {
    if (ending_.cause == ReplyEnding::Cause::kLength) return "length";
    if (ending_.cause == ReplyEnding::Cause::kFiltered) return "content_filter";
    return has_whole_tool_calls() ? "tool_calls" : "stop";
  }

  void write_usage(json::Writer& out) const {
    const auto& [input, output, cached, reasoning] = ending_.usage;
    out.key("usage").begin_object().field("prompt_tokens", input.value_or(0));
    out.field("completion_tokens", output.value_or(0)).field("total_tokens", input.value_or(0) + output.value_or(0));
    if (cached) out.key("prompt_tokens_details").begin_object().field("cached_tokens", *cached).end_object();
    out.end_object();
  }

  size_t calls_ = 0;
};

}  // namespace

std::unique_ptr<ReplyBuilder> make_chat_builder(ReplyTerms terms) {
  return std::make_unique<ChatBuilder>(std::move(terms));
}

}  // namespace reckon::api
