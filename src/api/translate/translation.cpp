#include "api/translate/translation.h"

#include "api/translate/requests.h"

namespace reckon::api {
namespace {

std::unique_ptr<RequestBody> parsed_body(std::string_view path, std::string bytes) {
  constexpr size_t kDeepestNesting = 10'100;  // The client's body has passed the limits, and this adds a few levels.
  auto body = std::make_unique<RequestBody>(*match_route("POST", path)->route, "application/json", std::move(bytes));
  if (const auto error = body->parse({.nesting = kDeepestNesting, .json_values = SIZE_MAX})) throw Failure(*error);
  return body;
}

// Responses reach a model that speaks only Messages by way of Chat Completions.
void translate(const RequestBody& body, Api to, const TranslationContext& context) {
  const Route& route = body.route();
  if (route.body == BodyKind::kNone)
    fail(Fault::kNotFound, "there is no such response", "this model's replicas store none", "keep it in the client");
  if (to == Api::kResponses) refuse_to_translate(route.path, "use /v1/responses");
  std::unique_ptr<RequestBody>& sent = context.result.body;
  if (route.api == Api::kMessages) {
    const bool counts = route.runs_no_model();
    sent = parsed_body(counts ? "/tokenize" : "/v1/chat/completions", chat_from_messages(body.root(), counts, context));
  } else if (route.api == Api::kResponses) {
    sent = parsed_body("/v1/chat/completions", chat_from_responses(body.root(), context));
  }
  if (to == Api::kMessages)
    sent = parsed_body("/v1/messages", messages_from_chat((sent ? *sent : body).root(), context));
}

}  // namespace

void refuse_to_translate(std::string_view what, std::string_view remedy) {
  fail(Fault::kBadInput, concat("this model cannot take ", what),
       "its replicas speak another API, which has nothing like it", std::string(remedy));
}

void refuse_type(std::string_view kind, json::Value type) {
  refuse_to_translate(concat(kind, " of type ", quote(type.string())));
}

void copy_field(json::Writer& out, std::string_view name, json::Value value) {
  if (value.is_set()) out.key(name).raw(value.raw());
}

void copy_fields(json::Writer& out, json::Value from, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) copy_field(out, name, from[name]);
}

Api api_to_send(const Route& route, std::span<const std::string> apis) {
  constexpr std::pair<std::string_view, Api> kByPreference[] = {
      {"chat", Api::kChat}, {"messages", Api::kMessages}, {"responses", Api::kResponses}};
  std::optional<Api> first;
  bool has_counterpart = false;
  for (const auto& [name, api] : kByPreference) {
    has_counterpart = has_counterpart || api == route.api;
    if (std::ranges::count(apis, name) == 0) continue;
    if (api == route.api) return api;
    if (!first) first = api;
  }
  return has_counterpart ? first.value_or(route.api) : route.api;
}

Result<Translation> translate_request(const RequestBody& body, Api to, const config::Server& server,
                                      const config::Family& family) {
  Translation result;
  try {
    translate(body, to, {server, family, result});
  } catch (const Failure& failure) {
    return failure.error();
  }
  return result;
}

}  // namespace reckon::api
