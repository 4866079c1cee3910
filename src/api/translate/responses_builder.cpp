#include "api/errors.h"
#include "api/translate/reply_builder.h"

namespace reckon::api {
namespace {

// A model may skip the wrapping that a custom tool was given.
std::string custom_input_of(const std::string& arguments) {
  const auto document = json::Document::parse(arguments);
  return document && document->root()["input"].is_string() ? document->root()["input"].string() : arguments;
}

class ResponsesBuilder final : public ReplyBuilder {
 public:
  using ReplyBuilder::ReplyBuilder;

 private:
  using Tool = ClientTool::Kind;

  void write_begin() override {
    for (const std::string_view type : {"created", "in_progress"}) write_response_event(type, response("in_progress"));
  }

  void write_open() override {
    write_item_event("output_item.added", /*is_done=*/false);
    if (blocks_.back().kind != Kind::kToolCall) write_part_event("content_part.added");
  }

  // A custom tool's input is known only once its wrapping is whole.
  void write_piece(std::string_view piece) override {
    const Block& block = blocks_.back();
    if (block.kind != Kind::kToolCall || block.tool.kind == Tool::kFunction)
      write_content_event("delta", "delta", piece);
  }

  void write_close() override {
    const Block& block = blocks_.back();
    if (block.kind != Kind::kToolCall) {
      write_content_event("done", "text", block.content);
      write_part_event("content_part.done");
    } else if (block.tool.kind == Tool::kFunction) {
      write_content_event("done", "arguments", block.content);
    } else if (block.tool.kind == Tool::kCustom) {
      write_content_event("delta", "delta", custom_input_of(block.content));
      write_content_event("done", "input", custom_input_of(block.content));
    }
    write_item_event("output_item.done", /*is_done=*/true);
  }

  void write_end() override { write_response_event(final_status(), whole()); }

  // The SDKs raise an exception on the first of these two events, and Codex reads only the second.
  void write_failure(const Error& error) override {
    ReplyBuilder::write_failure(error);
    if (has_begun()) write_response_event("failed", response("failed", &error));
  }

  [[nodiscard]] std::string whole() const override { return response(final_status()); }

  [[nodiscard]] std::string_view final_status() const {
    using Cause = ReplyEnding::Cause;
    return ending_.cause == Cause::kLength || ending_.cause == Cause::kFiltered ? "incomplete" : "completed";
  }

  json::Writer begin_event(std::string_view type) {
    event_type_ = concat("response.", type);
    json::Writer out;
    out.begin_object().field("type", event_type_).field("sequence_number", events_);
    return out;
  }

  void end_event(json::Writer& out) { emit(event_type_, out.end_object().take()); }

  void write_response_event(std::string_view type, std::string_view json) {
    json::Writer out = begin_event(type);
    end_event(out.key("response").raw(json));
  }

  void write_item_event(std::string_view type, bool is_done) {
    json::Writer out = begin_event(type);
    write_item(out.field("output_index", blocks_.size() - 1).key("item"), blocks_.size() - 1, is_done);
    end_event(out);
  }

  json::Writer begin_content_event(std::string_view type) {
    json::Writer out = begin_event(type);
    out.field("item_id", item_id(blocks_.size() - 1)).field("output_index", blocks_.size() - 1);
    if (blocks_.back().kind != Kind::kToolCall) out.field("content_index", 0);
    return out;
  }

  void write_part_event(std::string_view type) {
    json::Writer out = begin_content_event(type);
    write_part(out.key("part"), blocks_.back());
    end_event(out);
  }

  void write_content_event(std::string_view stage, std::string_view field, std::string_view content) {
    const Block& block = blocks_.back();
    std::string_view subject = block.tool.kind == Tool::kCustom ? "custom_tool_call_input" : "function_call_arguments";
    if (block.kind != Kind::kToolCall) subject = block.kind == Kind::kText ? "output_text" : "reasoning_text";
    json::Writer out = begin_content_event(concat(subject, '.', stage));
    if (block.kind == Kind::kText) out.key("logprobs").raw("[]");
    if (field == "arguments") out.field("name", block.tool.name);
    end_event(out.field(field, content));
  }

  [[nodiscard]] std::string item_id(size_t index) const {
    constexpr std::string_view kPrefixes[] = {"rs_", "msg_", "fc_"};  // In the order of Kind.
    return concat(kPrefixes[static_cast<size_t>(blocks_[index].kind)], nonce_, index);
  }

  static void write_part(json::Writer& out, const Block& block) {
    const bool is_text = block.kind == Kind::kText;
    out.begin_object().field("type", is_text ? "output_text" : "reasoning_text").field("text", block.content);
    if (is_text) out.key("annotations").raw("[]").key("logprobs").raw("[]");
    out.end_object();
  }

  static void write_call(json::Writer& out, const Block& block) {
    out.field("call_id", block.call_id);
    if (block.tool.kind == Tool::kSearch) {
      std::string arguments = is_json_object(block.content) ? block.content : "{}";
      std::erase_if(arguments, [](char c) { return c == '\n' || c == '\r'; });
      out.field("type", "tool_search_call").field("execution", "client").key("arguments").raw(arguments);
      return;
    }
    out.field("name", block.tool.name);
    if (!block.tool.name_space.empty()) out.field("namespace", block.tool.name_space);
    block.tool.kind == Tool::kCustom
        ? out.field("type", "custom_tool_call").field("input", custom_input_of(block.content))
        : out.field("type", "function_call").field("arguments", block.content);
  }

  void write_item(json::Writer& out, size_t index, bool is_done) const {
    const Block& block = blocks_[index];
    const std::string_view done = index + 1 == blocks_.size() ? final_status() : "completed";
    out.begin_object().field("id", item_id(index)).field("status", is_done ? done : "in_progress");
    if (block.kind == Kind::kToolCall) {
      write_call(out, block);
    } else {
      block.kind == Kind::kText ? out.field("type", "message").field("role", "assistant")
                                : out.field("type", "reasoning").key("summary").raw("[]");
      out.key("content").begin_array();
      if (is_done) write_part(out, block);
      out.end_array();
    }
    out.end_object();
  }

  void write_usage(json::Writer& out) const {
    const auto& [input, output, cached, reasoning] = ending_.usage;
    out.begin_object().field("input_tokens", input.value_or(0)).key("input_tokens_details").begin_object();
    out.field("cached_tokens", cached.value_or(0)).field("cache_write_tokens", ending_.cache_written).end_object();
    out.field("output_tokens", output.value_or(0)).key("output_tokens_details").begin_object();
    out.field("reasoning_tokens", reasoning.value_or(0)).end_object();
    out.field("total_tokens", input.value_or(0) + output.value_or(0)).end_object();
  }

  [[nodiscard]] std::string response(std::string_view status, const Error* error = nullptr) const {
    const bool is_final = status == final_status();
    json::Writer out;
    out.begin_object().field("id", terms_.id.empty() ? "resp_" + nonce_ : terms_.id).field("object", "response");
    out.field("created_at", created_).field("model", model_).field("status", status).field("store", false);
    out.key("output").begin_array();
    for (size_t i = 0; is_final && i < blocks_.size(); ++i) write_item(out, i, /*is_done=*/true);
    out.end_array().key("usage");
    is_final ? write_usage(out) : static_cast<void>(out.raw("null"));
    out.key("error");
    error != nullptr
        ? out.begin_object().field("code", names_of(error->fault).code).field("message", error->line()).end_object()
        : out.raw("null");
    out.key("incomplete_details");
    const std::string_view reason =
        ending_.cause == ReplyEnding::Cause::kLength ? "max_output_tokens" : "content_filter";
    status == "incomplete" ? out.begin_object().field("reason", reason).end_object() : out.raw("null");
    return concat(out.take(), terms_.echoed, '}');
  }

  std::string event_type_;
};

}  // namespace

std::unique_ptr<ReplyBuilder> make_responses_builder(ReplyTerms terms) {
  return std::make_unique<ResponsesBuilder>(std::move(terms));
}

}  // namespace reckon::api
