#include "sim/script.h"

#include "json/writer.h"

namespace reckon::sim {
namespace {

constexpr std::string_view kThoughts =
    "Let me work through this. First I should restate what is given and what is asked. Then I can break the problem "
    "into smaller steps, try the most direct approach, and check each result before going on. The steps agree with "
    "each other, so I can give the answer.";
constexpr std::string_view kCarefulAnswer =
    "I thought this through step by step before answering. I am a simulated replica, so these words are canned; a "
    "real model's worked solution would be here.";
constexpr std::string_view kQuickAnswer =
    "Hello! I answered at once, without thinking. I am a simulated replica, so these words are canned.";

// A word stands for a token.
std::vector<std::string> take_words(std::string_view text, size_t& allowance) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, ' ')) {
    if (allowance == 0) break;
    --allowance;
    words.push_back(concat(words.empty() ? "" : " ", word));
  }
  return words;
}

struct Reply {
  const std::string& id;
  int64_t created;
  size_t prompt_tokens;
  std::vector<std::string> thoughts{};
  std::vector<std::string> answer{};
  std::string_view finish_reason{};

  [[nodiscard]] json::Writer begin(std::string_view object) const {
    json::Writer out;
    out.begin_object().field("id", id).field("object", object).field("created", created).field("model", kModel);
    out.key("choices").begin_array();
    return out;
  }

  std::string end_with_usage(json::Writer& out) const {
    const size_t generated = thoughts.size() + answer.size();
    out.end_array()
        .key("usage")
        .begin_object()
        .field("prompt_tokens", prompt_tokens)
        .field("completion_tokens", generated);
    out.field("total_tokens", prompt_tokens + generated).key("completion_tokens_details").begin_object();
    return out.field("reasoning_tokens", thoughts.size()).end_object().end_object().end_object().take();
  }

  [[nodiscard]] std::string body() const {
    json::Writer out = begin("chat.completion");
    out.begin_object().field("index", 0).key("message").begin_object().field("role", "assistant");
    out.field("content", join(answer, ""))
        .key("reasoning")
        .raw(thoughts.empty() ? "null" : json::quoted(join(thoughts, "")));
    return end_with_usage(out.end_object().field("finish_reason", finish_reason).end_object());
  }

  [[nodiscard]] std::vector<std::string> events(bool with_usage) const {
    std::vector<std::string> all;
    const auto add = [&](std::string_view key, std::string_view text, const std::string& finish = "null") {
      json::Writer out = begin("chat.completion.chunk");
      out.begin_object().field("index", 0).key("delta").begin_object().field(key, text).end_object();
      all.push_back(out.key("finish_reason").raw(finish).end_object().end_array().end_object().take());
    };
    add("role", "assistant");
    for (const std::string& word : thoughts) add("reasoning", word);
    for (const std::string& word : answer) add("content", word);
    add("content", "", json::quoted(finish_reason));
    if (json::Writer out = begin("chat.completion.chunk"); with_usage) all.push_back(end_with_usage(out));
    all.emplace_back("[DONE]");
    for (std::string& event : all) event = concat("data: ", event, "\n\n");
    return all;
  }
};

}  // namespace

Script write_script(json::Value request, size_t request_bytes, const std::string& id, int64_t created) {
  // Like Qwen3, it thinks unless it is told not to.
  const json::Value told = request["chat_template_kwargs"]["enable_thinking"];
  const bool thinks = told.is_set() ? told.is_true() : !request["reasoning_effort"].equals("none");
  auto allowance = static_cast<size_t>(
      request["max_completion_tokens"].integer().value_or(request["max_tokens"].integer().value_or(INT32_MAX)));
  Reply reply{id, created, request_bytes / 4};
  if (thinks) reply.thoughts = take_words(kThoughts, allowance);
  reply.answer = take_words(thinks ? kCarefulAnswer : kQuickAnswer, allowance);
  reply.finish_reason = allowance == 0 ? "length" : "stop";

  const bool streams = request["stream"].is_true();
  return {streams, reply.thoughts.size() + reply.answer.size(),
          streams ? reply.events(request["stream_options"]["include_usage"].is_true()) : std::vector{reply.body()}};
}

}  // namespace reckon::sim
