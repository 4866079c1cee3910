#include "api/stream_error.h"

#include "base/text.h"

namespace reckon::api {
namespace {

// Parts of the names that Anthropic, OpenAI and vLLM give to their errors, in lower case.
constexpr std::pair<std::string_view, int> kStatusByName[] = {
    {"overloaded", 503}, {"unavailable", 503}, {"rate_limit", 429},    {"authentication", 401},
    {"permission", 403}, {"not_found", 404},   {"notfound", 404},      {"too_large", 413},
    {"invalid", 400},    {"badrequest", 400},  {"context_length", 400}};

int status_in(json::Value error) {
  const json::Value code = error["code"];
  const int64_t number = (code.is_string() ? parse_number<int64_t>(code.string()) : code.integer()).value_or(0);
  if (number >= 400 && number < 600) return static_cast<int>(number);
  const std::string names = lower(concat(code.string(), ' ', error["type"].string()));
  for (const auto& [name, status] : kStatusByName) {
    if (names.find(name) != std::string::npos) return status;
  }
  return 500;
}

}  // namespace

std::optional<StreamError> read_stream_error(json::Value event) {
  if (const json::Value error = event["error"]; error.is_set())
    return StreamError{status_in(error), std::string(event.raw())};
  const json::Value type = event["type"];
  if (!type.equals("error") && !type.equals("response.failed")) return std::nullopt;
  const json::Value error = event["response"]["error"].is_set() ? event["response"]["error"] : event;
  return StreamError{status_in(error), concat(R"({"error":)", error.raw(), "}")};
}

}  // namespace reckon::api
