#include "sim/script.h"

#include <re2/re2.h>

#include <array>
#include <ctime>

namespace reckon::sim {
namespace {

constexpr std::string_view kThoughts =
    "Let me work through this. First I should restate what is given and what is asked. Then I can break the problem "
    "into smaller steps, try the most direct approach, and check each result before going on. The steps agree with "
    "each other, so I can give the answer.";
constexpr std::string_view kAnswer = "I am a simulated replica, so these words are canned.";
constexpr std::string_view kGuess = "That needs thought, so I can only guess. I am a simulated replica.";
constexpr int64_t kFirstOutputId = 1'000'000;  // An output token's id is its place in the reply, from here on.
constexpr int64_t kLongestReply = 100'000;

// So that the reasoning loop has something to learn, thinking changes the answer to sums and proofs, and to nothing
// else.
bool needs_thought(json::Value request) {
  static const RE2 hard(R"((?i)\d|prove|work out)");
  json::Value last;
  for (const json::Value message : request["messages"].items()) last = message;
  return last["content"].raw().size() < 1000 && RE2::PartialMatch(last["content"].raw(), hard);
}

}  // namespace

Script::Script(json::Value request, std::string id, size_t prompt_tokens)
    : id_(std::move(id)),
      prompt_tokens_(prompt_tokens),
      wants_usage_(request["stream_options"]["include_usage"].is_true()),
      wants_ticket_(request["kv_transfer_params"]["do_remote_decode"].is_true()),
      ticket_cached_(request["kv_transfer_params"]["remote_prefill_cached_tokens"].integer()) {
  const json::Value given_ids = request["kv_transfer_params"]["prompt_token_ids"];
  for (const json::Value given : given_ids.items()) first_word_ += given.integer() >= kFirstOutputId ? 1 : 0;
  prompt_tokens_ += first_word_;
  if (request["return_token_ids"].is_true()) {
    json::Writer ids;
    ids.begin_array();
    for (size_t i = 0; i < prompt_tokens; ++i) ids.value(i);
    prompt_ids_ = given_ids.is_array() ? std::string(given_ids.raw()) : ids.end_array().take();
  }
  // Like Qwen3, it thinks unless it is told not to.
  const json::Value told = request["chat_template_kwargs"]["enable_thinking"];
  const bool thinks = told.is_set() ? told.is_true() : !request["reasoning_effort"].equals("none");
  if (thinks) thoughts_ = split(kThoughts, ' ');
  answer_ = split(thinks || !needs_thought(request) ? kAnswer : kGuess, ' ');
  const int64_t given =
      request["max_completion_tokens"].integer().value_or(request["max_tokens"].integer().value_or(kLongestReply));
  const auto limit = static_cast<size_t>(std::clamp<int64_t>(given, 1, kLongestReply));
  const size_t words = std::max(thoughts_.size() + answer_.size(), first_word_ + 1);
  tokens_ = request["ignore_eos"].is_true() ? limit : std::min(limit, words - first_word_);
  finish_reason_ = tokens_ == limit ? "length" : "stop";
}

std::string Script::word(size_t index) const {
  const std::string_view gap = index == 0 || index == thoughts_.size() ? "" : " ";
  return concat(gap,
                index < thoughts_.size() ? thoughts_[index] : answer_[(index - thoughts_.size()) % answer_.size()]);
}

json::Writer Script::begin(std::string_view object) const {
  json::Writer out;
  out.begin_object()
      .field("id", id_)
      .field("object", object)
      .field("created", std::time(nullptr))
      .field("model", kModel);
  out.key("choices").begin_array();
  return out;
}

std::string Script::end_with_usage(json::Writer& out, size_t cached) const {
  out.end_array();
  if (wants_ticket_) {
    out.key("kv_transfer_params").begin_object().field("do_remote_prefill", true).field("do_remote_decode", false);
    out.field("remote_request_id", id_).field("remote_prefill_cached_tokens", cached).end_object();
  }
  out.key("usage").begin_object().field("prompt_tokens", prompt_tokens_).field("completion_tokens", tokens_);
  out.field("total_tokens", prompt_tokens_ + tokens_)
      .key("prompt_tokens_details")
      .begin_object()
      .field("cached_tokens", ticket_cached_.value_or(cached))
      .end_object();
  out.key("completion_tokens_details")
      .begin_object()
      .field("reasoning_tokens", std::min(tokens_, thoughts_.size() - std::min(thoughts_.size(), first_word_)));
  return out.end_object().end_object().end_object().take();
}

std::string Script::body(size_t cached) const {
  std::string texts[2];
  for (size_t i = first_word_; i < first_word_ + tokens_; ++i) texts[i < thoughts_.size() ? 0 : 1] += word(i);
  json::Writer out = begin("chat.completion");
  out.begin_object()
      .field("index", 0)
      .key("message")
      .begin_object()
      .field("role", "assistant")
      .field("content", texts[1]);
  out.key("reasoning").raw(texts[0].empty() ? "null" : json::quoted(texts[0]));
  return end_with_usage(out.end_object().field("finish_reason", finish_reason_).end_object(), cached);
}

std::string Script::events(size_t from, size_t to, size_t cached) const {
  std::string all;
  for (size_t i = from; i < to; ++i) {
    json::Writer out = begin("chat.completion.chunk");
    out.begin_object().field("index", 0).key("delta").begin_object();
    if (i == 0) out.field("role", "assistant");
    const size_t place = first_word_ + i;
    out.field(place < thoughts_.size() ? "reasoning" : "content", word(place)).end_object();
    if (!prompt_ids_.empty()) out.array("token_ids", std::array{kFirstOutputId + place});
    out.key("finish_reason").raw(i + 1 == tokens_ ? json::quoted(finish_reason_) : "null");
    out.end_object().end_array();
    if (i == 0 && !prompt_ids_.empty()) out.key("prompt_token_ids").raw(prompt_ids_);
    append(all, "data: ", out.end_object().take(), "\n\n");
  }
  if (to < tokens_) return all;
  if (json::Writer out = begin("chat.completion.chunk"); wants_usage_)
    append(all, "data: ", end_with_usage(out, cached), "\n\n");
  return all += "data: [DONE]\n\n";
}

}  // namespace reckon::sim
