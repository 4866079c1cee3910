// Writes a reply in the client's API, whole or as a stream, from pieces in the order in which the model wrote them.
#pragma once

#include "api/translate/translation.h"
#include "decision/decision.h"
#include "json/writer.h"

namespace reckon::api {

// What a reply needs of its request, whose body may be gone by then.
struct ReplyTerms {
  Api api;
  bool streams = false;
  bool shows_usage = true;  // In a stream of Chat Completions.
  ClientTools tools{};
  std::string id{};          // Empty: a random one.
  std::string echoed{};      // The members of the request that a Responses reply repeats, each after a comma.
  size_t prompt_tokens = 0;  // An estimate, for a replica that reports none.
};

ReplyTerms reply_terms_of(const RequestBody& body);

struct ReplyEnding {
  enum class Cause : uint8_t { kEnd, kLength, kStopSequence, kFiltered };

  Cause cause = Cause::kEnd;
  std::string stop_sequence;
  Usage usage;
  int64_t cache_written = 0;
};

class ReplyBuilder {
 public:
  enum class Kind : uint8_t { kThinking, kText, kToolCall };

  static std::unique_ptr<ReplyBuilder> make(ReplyTerms terms);
  explicit ReplyBuilder(ReplyTerms terms);
  virtual ~ReplyBuilder() = default;

  void begin(std::string model);  // Only the first call counts.
  void begin_tool_call(std::string id, std::string_view name);
  // For a tool call, a piece of the arguments of the one that was begun last.
  void add(Kind kind, std::string_view piece);
  void finish(ReplyEnding ending);
  void fail(const Error& error);  // Of a stream.

  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] size_t held_bytes() const { return content_bytes_ + blocks_.size() * sizeof(Block); }
  std::string take_output() { return std::exchange(output_, {}); }

 protected:
  struct Block {
    Kind kind;
    std::string content{};
    std::string call_id{};
    ClientTool tool{};
  };

  // These write a stream's events. The middle three are about the last block.
  virtual void write_begin() = 0;
  virtual void write_open() = 0;
  virtual void write_piece(std::string_view piece) = 0;
  virtual void write_close() = 0;
  virtual void write_end() = 0;
  virtual void write_failure(const Error& error);
  [[nodiscard]] virtual std::string whole() const = 0;

  void emit(std::string_view type, std::string_view json);  // Without a type, the event has only data.
  [[nodiscard]] bool has_whole_tool_calls() const;

  ReplyTerms terms_;
  std::string nonce_;  // For the ids that have to be made up.
  int64_t created_;
  std::string model_;
  std::vector<Block> blocks_;
  ReplyEnding ending_;
  size_t events_ = 0;

 private:
  void open(Block block);
  void close();

  std::string output_;
  size_t content_bytes_ = 0;
  bool has_begun_ = false;
  bool is_open_ = false;
  bool has_ended_ = false;
};

std::unique_ptr<ReplyBuilder> make_chat_builder(ReplyTerms terms);
std::unique_ptr<ReplyBuilder> make_messages_builder(ReplyTerms terms);
std::unique_ptr<ReplyBuilder> make_responses_builder(ReplyTerms terms);

bool is_json_object(std::string_view text);

}  // namespace reckon::api
