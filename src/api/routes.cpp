#include "api/routes.h"

#include "base/text.h"

namespace reckon::api {
namespace {

constexpr Route kRoutes[] = {
    {"POST", "/v1/chat/completions", "chat", Api::kChat, BodyKind::kJson, true},
    {"POST", "/v1/responses", "responses", Api::kResponses, BodyKind::kJson, true},
    {"POST", "/v1/messages", "messages", Api::kMessages, BodyKind::kJson, true},
    {"POST", "/v1/completions", "completions", Api::kCompletions},
    {"POST", "/v1/messages/count_tokens", "count_tokens", Api::kMessages},
    {"GET", "/v1/responses/*", "responses_get", Api::kResponses, BodyKind::kNone},
    {"POST", "/v1/responses/*/cancel", "responses_cancel", Api::kResponses, BodyKind::kNone},
    {"GET", "/v1/models", "models", Api::kModels, BodyKind::kNone},
    {"GET", "/v1/models/*", "models", Api::kModels, BodyKind::kNone},
    {"POST", "/reckon/feedback", "feedback", Api::kFeedback},
    {"POST", "/v1/chat/completions/batch", "chat_batch", Api::kOther, BodyKind::kJson, false, true},
    {"POST", "/cohere/v2/chat", "cohere_chat", Api::kOther, BodyKind::kJson, false, true},
    {"POST", "/inference/v1/generate", "generate", Api::kOther, BodyKind::kJson, false, true},
    {"POST", kSglangGenerate, "generate", Api::kOther, BodyKind::kJson, false, true},
    {"POST", "/v1/embeddings", "embeddings", Api::kOther},
    {"POST", "/v2/embed", "embeddings", Api::kOther},
    {"POST", "/rerank", "rerank", Api::kOther},
    {"POST", "/v1/rerank", "rerank", Api::kOther},
    {"POST", "/v2/rerank", "rerank", Api::kOther},
    {"POST", "/score", "score", Api::kOther},
    {"POST", "/v1/score", "score", Api::kOther},
    {"POST", "/classify", "classify", Api::kOther},
    {"POST", "/v1/classify", "classify", Api::kOther},
    {"POST", "/pooling", "pooling", Api::kOther},
    {"POST", "/tokenize", "tokenize", Api::kOther},
    {"POST", "/v1/tokenize", "tokenize", Api::kOther},
    {"POST", "/detokenize", "detokenize", Api::kOther},
    {"POST", "/v1/detokenize", "detokenize", Api::kOther},
    {"POST", "/v1/audio/transcriptions", "audio", Api::kOther, BodyKind::kForm},
    {"POST", "/v1/audio/translations", "audio", Api::kOther, BodyKind::kForm},
};

// A browser asks before it posts, and the replica's own settings decide the answer.
constexpr Route kPreflight = {"OPTIONS", "", "preflight", Api::kOther, BodyKind::kNone};

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

// The id in the path, "" if the route has none, or nothing if it is another route's path.
std::optional<std::string_view> match_path(const Route& route, std::string_view path) {
  const size_t star = route.path.find('*');
  if (star == std::string_view::npos) return path == route.path ? std::optional<std::string_view>("") : std::nullopt;
  const std::string_view after = route.path.substr(star + 1);
  if (path.size() < route.path.size() || !path.starts_with(route.path.substr(0, star)) || !path.ends_with(after)) {
    return std::nullopt;
  }
  const std::string_view id = path.substr(star, path.size() - star - after.size());
  // A model's name may hold anything, since Reckon answers for it. An id that is passed on may not.
  const bool plain =
      std::ranges::all_of(id, [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; });
  return plain || route.api == Api::kModels ? std::optional(id) : std::nullopt;
}

}  // namespace

Result<RouteMatch> match_route(std::string_view method, std::string_view target) {
  const std::string_view path = path_of(target);
  for (const Route& route : kRoutes) {
    const auto id = match_path(route, path);
    if (id && method == route.method) return RouteMatch{&route, percent_decoded(*id)};
    if (id && method == kPreflight.method && route.api != Api::kFeedback && (id->empty() || route.api != Api::kModels))
      return RouteMatch{&kPreflight, ""};
  }
  if (const std::string allowed = allowed_methods(target); !allowed.empty()) {
    return Error{Fault::kWrongMethod, concat(quote(path), " does not take ", quote(method)), "", "use " + allowed};
  }
  return Error{Fault::kNotFound, "there is no route " + quote(path), "Reckon passes on inference routes only",
               "end the client's base URL with /v1 for OpenAI's APIs; health and metrics are on the admin port"};
}

Api error_style(std::string_view target) { return target.starts_with("/v1/messages") ? Api::kMessages : Api::kChat; }

std::string allowed_methods(std::string_view target) {
  for (const Route& route : kRoutes) {
    if (match_path(route, path_of(target))) return std::string(route.method);
  }
  return "";
}

}  // namespace reckon::api
