#include "api/replica_error.h"

#include <re2/re2.h>

#include "base/text.h"
#include "json/splice.h"

namespace reckon::api {
namespace {

Fault fault_of_status(int status) {
  switch (status) {
    case 401: return Fault::kBadKey;
    case 403: return Fault::kForbidden;
    case 404: return Fault::kNotFound;
    case 413: return Fault::kTooLarge;
    case 429: return Fault::kOverLimit;
    case 503:
    case 529: return Fault::kNoCapacity;
    default: return status < 500 ? Fault::kBadInput : Fault::kUpstream;
  }
}

std::string message_in(std::string_view body) {
  const auto document = json::Document::parse(body);
  for (const std::string_view path : {"error.message", "error", "message", "detail"}) {
    if (document && json::find(document->root(), path).is_string()) return json::find(document->root(), path).string();
  }
  return "the replica answered " + quote(body);
}

}  // namespace

Error read_replica_error(int status, std::string_view body) {
  constexpr std::string_view kClaudeCodesCue = "prompt is too long";
  // The words of vLLM, SGLang, llama.cpp, OpenAI and Anthropic.
  static const RE2 overflow(
      "(?i)maximum context length|maximum model length|(longer than|exceeds?) the [\\w' ]{0,24}context "
      "(length|size|window)"
      "|exceeds the maximum allowed length|prompt is too long");
  std::string message = message_in(body);
  if (status != 400 || !RE2::PartialMatch(message, overflow)) return {fault_of_status(status), std::move(message)};
  if (message.starts_with(kClaudeCodesCue)) return {Fault::kContextOverflow, std::move(message)};
  return {Fault::kContextOverflow, std::string(kClaudeCodesCue), std::move(message)};
}

}  // namespace reckon::api
