#include "api/chat/resumable_stream.h"

#include "api/sse.h"
#include "api/stream_error.h"
#include "api/turns.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr std::string_view kDone = "data: [DONE]\n\n";
constexpr int64_t kCompletionsDefaultLimit = 16;

// With each of these, the replica holds something that the tokens so far do not tell another.
constexpr std::string_view kStatefulFields[] = {"seed",
                                                "structured_outputs",
                                                "guided_json",
                                                "guided_regex",
                                                "guided_choice",
                                                "guided_grammar",
                                                "regex",
                                                "ebnf",
                                                "json_schema",
                                                "stop_regex",
                                                "top_logprobs",
                                                "prompt_logprobs",
                                                "prompt_embeds",
                                                "truncate_prompt_tokens",
                                                "kv_transfer_params"};
constexpr std::string_view kStatefulFlags[] = {"echo", "use_beam_search", "return_token_ids", "return_prompt_text",
                                               "stream_options.continuous_usage_stats"};

bool is_forced(Value tool_choice) {
  return tool_choice.is_set() && !tool_choice.equals("auto") && !tool_choice.equals("none");
}

bool has_text(Value value) { return value.is_string() && value.raw().size() > 2; }

std::string joined_ids(Value ids) {
  std::string text;
  for (const Value id : ids.items()) append(text, text.empty() ? "" : ",", id.raw());
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

}  // namespace

bool ResumableStream::can_resume(const RequestBody& body) {
  const Api api = body.route().api;
  const Value root = body.root();
  if ((api != Api::kChat && api != Api::kCompletions) || !body.view().streams || body.view().has_media) return false;
  const Value first_prompt = root["prompt"].at(0);
  const bool is_batch = (first_prompt.is_string() || first_prompt.is_array()) && root["prompt"].size() > 1;
  // A replica holds back text that may become a stop string, though it sends that text's ids.
  const bool has_stop = root["stop"].is_string() || root["stop"].has_children();
  const Value format = root["response_format"];
  return !is_batch && !has_stop && number_in(root["n"]).value_or(1) == 1 && !is_forced(root["tool_choice"]) &&
         (!format.is_set() || format["type"].equals("text")) && !root["include_reasoning"].is_false() &&
         (!root["logprobs"].is_set() || root["logprobs"].is_false()) &&
         number_in(root["presence_penalty"]).value_or(0) == 0 &&
         number_in(root["frequency_penalty"]).value_or(0) == 0 &&
         std::ranges::none_of(kStatefulFields, [&](std::string_view name) { return root[name].is_set(); }) &&
         std::ranges::none_of(kStatefulFlags, [&](std::string_view path) { return is_on(json::find(root, path)); });
}

void ResumableStream::pass(std::string& events) {
  EventFramer framer;
  framer.add(std::exchange(events, ""));
  const auto take = [&](std::string_view event) {
    std::string joined;
    const auto chunk = json::Document::parse(event_data(event, joined).value_or(""));
    json::Replacements changes;
    const bool is_shown = !chunk || read_chunk(chunk->root(), changes);
    if (is_shown)
      (is_broken_ ? withheld_ : events) += changes.empty() ? std::string(event) : data_event(changes.apply(*chunk));
  };
  while (const auto frame = framer.next()) take(frame->bytes);
  if (!framer.unfinished().empty()) take(framer.unfinished());
}

// Returns whether the client is to get it. vLLM writes null for ids that were not asked for, so this does too.
bool ResumableStream::read_chunk(Value chunk, json::Replacements& changes) {
  if (const std::optional<StreamError> error = read_stream_error(chunk)) {
    is_broken_ = is_broken_ || error->status >= 500;
    return true;
  }
  const Value choice = chunk["choices"].at(0);
  const Value prompt = is_chat() ? chunk["prompt_token_ids"] : choice["prompt_token_ids"];
  for (const Value ids : {prompt, choice["token_ids"]}) changes.set(ids, "null");
  if (std::exchange(is_first_chunk_, false)) read_prompt(prompt);
  if (is_later_part_) {
    if (!id_.empty()) changes.set(chunk["id"], id_);
    if (!created_.empty()) changes.set(chunk["created"], created_);
    add_earlier_output(chunk["usage"], changes);
  } else if (id_.empty()) {
    id_ = chunk["id"].raw();
    created_ = chunk["created"].raw();
    model_ = chunk["model"].raw();
  }
  is_broken_ = is_broken_ || choice["finish_reason"].equals("abort");
  has_usage_ = has_usage_ || (chunk["usage"].is_set() && !is_broken_);
  return is_broken_ || !choice.exists() || read_choice(choice, changes);
}

void ResumableStream::read_prompt(Value ids) {
  if (output_.tokens > 0) {
    // A server that does not know the field would silently begin the answer again.
    is_broken_ = !ids_.empty() && joined_ids(ids) != ids_;
  } else if (is_resumable_) {
    ids_ = joined_ids(ids);
    shown_ids_ = ids_.size();
    prompt_tokens_ = static_cast<int64_t>(ids.size());
  }
}

bool ResumableStream::read_choice(Value choice, json::Replacements& changes) {
  const Value delta = choice["delta"];
  const Value content = is_chat() ? delta["content"] : choice["text"];
  std::string text = content.string();
  const bool is_thought = has_text(delta["reasoning"]) || has_text(delta["reasoning_content"]);
  const bool calls_tool = delta["tool_calls"].has_children() || delta["function_call"].is_set();
  has_finished_ = has_finished_ || choice["finish_reason"].is_set();
  // The next replica's parser would begin a tool call afresh. Templates rewrite thinking that is sent back as text.
  if (calls_tool || (is_thought && ids_.empty())) give_up();

  const bool has_output = !text.empty() || is_thought;
  if (!ids_.empty() && choice["token_ids"].has_children()) {
    append(ids_, ",", joined_ids(choice["token_ids"]));
    unshown_tokens_ += static_cast<int64_t>(choice["token_ids"].size());
  } else if (has_output) {
    if (!ids_.empty()) give_up();
    ++unshown_tokens_;
  }
  if (has_output || has_finished_) {
    shown_ids_ = ids_.size();
    output_.reasoning += is_thought ? unshown_tokens_ : 0;
    output_.tokens += std::exchange(unshown_tokens_, 0);
  }
  if (!text.empty() && !repeated_space_.empty()) {
    const auto repeated = static_cast<size_t>(std::ranges::mismatch(text, repeated_space_).in1 - text.begin());
    repeated_space_.erase(0, repeated == text.size() ? repeated : std::string::npos);
    changes.set(content, json::quoted(text.erase(0, repeated)));
  }
  if (ids_.empty() && is_resumable_) text_ += text;

  // SDKs join the deltas' strings, so a second role would make it "assistantassistant".
  const bool repeats_role = is_later_part_ && delta["role"].is_set();
  if (repeats_role) changes.set(delta["role"], "null");
  const bool is_only_ids = choice["token_ids"].is_set() && is_chat() && !delta.has_children();
  return has_output || calls_tool || has_finished_ || !(repeats_role || is_only_ids);
}

// The next part's prompt has the earlier output in it.
void ResumableStream::add_earlier_output(Value usage, json::Replacements& changes) const {
  const auto add = [&](Value count, int64_t more) {
    if (count.integer()) changes.set(count, concat(std::max<int64_t>(*count.integer() + more, 0)));
  };
  add(usage["prompt_tokens"], -earlier_.tokens);
  add(usage["completion_tokens"], earlier_.tokens);
  add(usage["completion_tokens_details"]["reasoning_tokens"], earlier_.reasoning);
  const Value cached = usage["prompt_tokens_details"]["cached_tokens"];
  const int64_t prompt = usage["prompt_tokens"].integer().value_or(0) - earlier_.tokens;
  add(cached, std::min<int64_t>(prompt - cached.integer().value_or(0), 0));
}

std::string ResumableStream::withheld() const {
  return withheld_.empty() || withheld_.find("[DONE]") != std::string::npos ? withheld_ : concat(withheld_, kDone);
}

std::string ResumableStream::closing_events() const {
  const bool wants_usage = body_->root()["stream_options"]["include_usage"].is_true();
  if (!wants_usage || has_usage_ || prompt_tokens_ == 0) return std::string(kDone);
  json::Writer out;
  out.begin_object().field("object", is_chat() ? "chat.completion.chunk" : "text_completion");
  for (const auto& [name, value] : {std::pair{"id", &id_}, {"created", &created_}, {"model", &model_}}) {
    if (!value->empty()) out.key(name).raw(*value);
  }
  out.key("choices").raw("[]").key("usage").begin_object().field("prompt_tokens", prompt_tokens_);
  out.field("completion_tokens", output_.tokens).field("total_tokens", prompt_tokens_ + output_.tokens);
  return concat(data_event(out.end_object().end_object().take()), kDone);
}

std::optional<BodyChanges> ResumableStream::rest_by_text() const {
  const Value root = body_->root();
  if (!is_chat()) {
    if (!root["prompt"].is_string()) return std::nullopt;
    return BodyChanges{{"prompt", json::quoted(root["prompt"].string() + text_)}};
  }
  if (body_->view().prefilled || !root["messages"].has_children() || text_.find("<think>") != std::string::npos)
    return std::nullopt;
  const std::string_view messages = root["messages"].raw();
  return BodyChanges{{"messages", concat(messages.substr(0, messages.size() - 1), R"(,{"role":"assistant","content":)",
                                         json::quoted(without_trailing_space(text_)), "}]")},
                     {"continue_final_message", "true"},
                     {"add_generation_prompt", "false"}};
}

// vLLM counts the thinking in a prompt towards the thinking budget, so that stays as it is.
std::optional<BodyChanges> ResumableStream::request_for_rest(bool may_use_text) const {
  if (!is_resumable_ || has_finished_) return std::nullopt;
  if (output_.tokens == 0) return BodyChanges();
  std::optional<BodyChanges> changes = may_use_text && ids_.empty() ? rest_by_text() : std::nullopt;
  if (!ids_.empty()) {
    const std::string list = concat("[", std::string_view(ids_).substr(0, shown_ids_), "]");
    changes = BodyChanges{
        {is_chat() ? "kv_transfer_params" : "prompt", is_chat() ? concat(R"({"prompt_token_ids":)", list, "}") : list}};
  }
  if (!changes) return std::nullopt;
  for (const std::string_view name : {"max_tokens", "max_completion_tokens", "min_tokens"}) {
    const Value given = body_->root()[name];
    std::optional<double> limit = number_in(given);
    if (!given.exists() && !is_chat() && name == "max_tokens") limit = kCompletionsDefaultLimit;
    if (!(limit >= 0 && limit < INT32_MAX)) continue;
    const int64_t left = static_cast<int64_t>(*limit) - output_.tokens;
    changes->emplace_back(name, concat(std::max<int64_t>(left, name == "min_tokens" ? 0 : 1)));
  }
  return changes;
}

void ResumableStream::begin_next_part() {
  ids_.resize(shown_ids_);
  unshown_tokens_ = 0;
  earlier_ = output_;
  if (is_chat()) repeated_space_ = text_.substr(without_trailing_space(text_).size());
  withheld_.clear();
  is_first_chunk_ = is_later_part_ = true;
  is_broken_ = false;
}

void ResumableStream::give_up() {
  is_resumable_ = false;
  std::string().swap(ids_);
  std::string().swap(text_);
}

}  // namespace reckon::api
