// Reads a replica's reply in its API, and writes it in the client's.
#pragma once

#include "api/sse.h"
#include "api/translate/reply_builder.h"

namespace reckon::api {

class ReplyTranslator {
 public:
  ReplyTranslator(Api from, ReplyTerms terms) : from_(from), builder_(ReplyBuilder::make(std::move(terms))) {}

  // False if the body is no finished reply of that API.
  bool read_whole(std::string_view body);

  void read_stream(std::string_view bytes);
  // The replica has ended its message properly. The reply stays unended if its content shows that it was cut off.
  void end_stream();

  [[nodiscard]] size_t events() const { return events_; }
  [[nodiscard]] ReplyBuilder& reply() const { return *builder_; }
  [[nodiscard]] size_t held_bytes() const { return builder_->held_bytes() + framer_.unfinished().size() + held_bytes_; }

 private:
  using Kind = ReplyBuilder::Kind;

  // Chat Completions may mix the pieces of several calls, and of text, where the other APIs have one block at a time.
  struct PendingCall {
    std::optional<int64_t> index;
    std::string id{};
    std::string name{};
    std::string arguments{};
    size_t passed_on = 0;
    bool has_begun = false;
  };

  void read_event(std::string_view event);
  void read_chat(json::Value chunk);
  void read_chat_call(json::Value piece, bool is_whole);
  void add_text(Kind kind, json::Value text);
  void pass_on_calls(bool is_end);
  void read_messages_event(json::Value event);
  void read_messages_block(json::Value block, bool is_whole);
  void read_messages_ending(json::Value stop, json::Value usage);
  void finish();

  Api from_;
  std::unique_ptr<ReplyBuilder> builder_;
  EventFramer framer_;
  ReplyEnding ending_;
  bool has_finish_reason_ = false;
  bool is_in_tool_use_ = false;
  std::vector<PendingCall> calls_;
  size_t next_call_ = 0;
  std::vector<std::pair<Kind, std::string>> held_text_;  // It came inside a call.
  size_t held_bytes_ = 0;
  size_t events_ = 0;
};

}  // namespace reckon::api
