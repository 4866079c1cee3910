#include "cache/key.h"

#include "api/conversation.h"
#include "api/turns.h"
#include "base/crypto.h"
#include "base/text.h"
#include "classify/language.h"

namespace reckon::cache {
namespace {

using json::Value;

constexpr size_t kIdDigits = 32;
constexpr size_t kLongestQuestion = kKiB;

// The question, and what its string has around it, such as a client's notes.
struct QuestionInText {
  const json::Node* node;
  std::string question;
  std::string rest;
};

// Every field counts, known or not, except those that choose the reply's form. The context has the model. The order of
// the body's own members and all spacing are left out, but not the order within them, which a template may show.
std::string canonical(const api::RequestBody& body, const json::Node* left_out) {
  std::vector<std::pair<std::string, Value>> members;
  for (const auto [key, value] : body.root().members()) {
    if (!key.equals("model") && !key.equals("stream") && !key.equals("stream_options"))
      members.emplace_back(key.string(), value);
  }
  std::ranges::stable_sort(members, {}, [](const auto& member) -> const std::string& { return member.first; });
  std::string text;
  text.reserve(body.size());
  for (const auto& [key, value] : members) {
    append(text, key.size(), ':', key);
    for (const json::Node& node : std::span(value.node(), value.node()->extent)) {
      const Value one(body.document().text().data(), &node);
      one.is_object() || one.is_array() ? append(text, one.raw()[0], node.extent, ',')
                                        : append(text, &node == left_out ? "?" : one.raw(), ',');
    }
  }
  return text;
}

bool is_within_temperature(const api::RequestBody& body, double most) {
  return api::number_in(body.root()["temperature"]).value_or(0) <= most;
}

std::optional<QuestionInText> rewordable_question(const api::RequestBody& body, const config::Cache& settings) {
  const api::View& view = body.view();
  const bool is_plain = !view.has_tools && !view.has_media && !view.prefilled && view.earlier_response.empty() &&
                        std::ranges::count(view.segments, api::Role::kTool, &api::Segment::role) == 0;
  if (!is_plain || needs_own_bytes(body) || !is_within_temperature(body, settings.max_temperature.value_or(0)))
    return std::nullopt;
  api::Conversation conversation = api::read_conversation(view);
  std::string& question = conversation.question;
  if (conversation.goes_on || question.empty() || question.size() > kLongestQuestion ||
      classify::has_other_language(question))
    return std::nullopt;
  for (auto one = view.segments.rbegin(); one != view.segments.rend() && one->turn == view.segments.back().turn;
       ++one) {
    std::string text = one->text.string();
    const size_t at = text.find(question);
    if (one->role != api::Role::kUser || at == std::string::npos) continue;
    text.erase(at, question.size());
    return QuestionInText{one->text.node(), std::move(question), concat(at, ':', text.size(), ':', text)};
  }
  return std::nullopt;
}

}  // namespace

bool needs_own_bytes(const api::RequestBody& body) {
  return std::ranges::any_of(
      std::array{"logprobs", "top_logprobs", "prompt_logprobs", "return_token_ids", "echo", "audio"},
      [&](const char* field) { return body.root()[field].is_set() && !body.root()[field].is_false(); });
}

// A client that asks for its reply to be stored will look for it on the replica.
bool is_cacheable(const api::RequestBody& body, const config::Cache& settings) {
  return body.view().is_repeatable && !api::is_on(body.root()["store"]) &&
         !(body.view().streams && needs_own_bytes(body)) &&
         (!settings.max_temperature || is_within_temperature(body, *settings.max_temperature));
}

Key key_of(const api::RequestBody& body, const config::Cache& settings, std::string_view context,
           std::string_view secret) {
  const auto digest = [&](std::string_view kind, const json::Node* left_out) {
    return hmac(secret, concat(kind, context.size(), ':', context, canonical(body, left_out))).substr(0, kIdDigits);
  };
  Key key{digest("exact ", nullptr)};
  if (settings.mode != config::CacheMode::kSimilar) return key;
  if (std::optional<QuestionInText> found = rewordable_question(body, settings)) {
    key.partition = digest("similar " + found->rest, found->node);
    key.question = std::move(found->question);
  }
  return key;
}

}  // namespace reckon::cache
