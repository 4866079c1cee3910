// The routes that pass. Everything else, a replica's management routes included, does not exist here.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace reckon::api {

enum class Api : uint8_t { kChat, kCompletions, kResponses, kMessages, kOther, kModels, kFeedback };
enum class BodyKind : uint8_t { kJson, kForm, kNone };

constexpr std::string_view kSglangGenerate = "/generate";

struct Route {
  std::string_view method;
  std::string_view path;  // "*" stands for an id.
  std::string_view name;  // For metrics and the audit log.
  Api api;
  BodyKind body = BodyKind::kJson;
  bool takes_switch = false;  // It generates through a chat template.
  bool generates = false;     // Of Api::kOther: it writes text, where the rest only read some.

  [[nodiscard]] bool runs_no_model() const { return name == "count_tokens" || name.ends_with("tokenize"); }
  [[nodiscard]] bool is_answered_by_reckon() const { return api == Api::kModels || api == Api::kFeedback; }
};

struct RouteMatch {
  const Route* route;
  std::string id;
};

// Paths are compared byte for byte, without the query, so no other spelling can reach anything.
Result<RouteMatch> match_route(std::string_view method, std::string_view target);

// The API in whose shape an error about this target is written, whether or not it is a route.
Api error_style(std::string_view target);

std::string allowed_methods(std::string_view target);

}  // namespace reckon::api
