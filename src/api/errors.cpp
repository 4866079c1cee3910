#include "api/errors.h"

#include "api/format.h"
#include "base/text.h"

namespace reckon::api {

ErrorNames names_of(Fault fault) {
  switch (fault) {
    case Fault::kBadInput: return {400, "invalid_request", "invalid_request_error"};
    case Fault::kBlocked: return {400, "blocked_by_guard", "invalid_request_error"};
    case Fault::kContextOverflow: return {400, "context_length_exceeded", "invalid_request_error"};
    case Fault::kBadKey: return {401, "invalid_api_key", "authentication_error"};
    case Fault::kForbidden: return {403, "forbidden", "permission_error"};
    case Fault::kOverLimit: return {429, "rate_limit_exceeded", "rate_limit_error"};
    case Fault::kOverBudget: return {429, "insufficient_quota", "rate_limit_error"};
    case Fault::kNotFound: return {404, "not_found", "not_found_error"};
    case Fault::kWrongMethod: return {405, "method_not_allowed", "invalid_request_error"};
    case Fault::kTooSlow: return {408, "request_timeout", "invalid_request_error"};
    case Fault::kTooLarge: return {413, "request_too_large", "request_too_large"};
    case Fault::kUnsupportedEncoding: return {415, "unsupported_encoding", "invalid_request_error"};
    case Fault::kHeadersTooLarge: return {431, "headers_too_large", "request_too_large"};
    case Fault::kUpstream: return {502, "replica_failed", "api_error"};
    case Fault::kNoCapacity: return {503, "no_capacity", "overloaded_error"};
    case Fault::kUpstreamTimeout: return {504, "replica_timeout", "api_error"};
    case Fault::kBadConfig:
    case Fault::kSystem: break;
  }
  return {500, "internal_error", "api_error"};
}

void write_openai_error(json::Writer& out, const Error& error) {
  const ErrorNames kind = names_of(error.fault);
  out.key("error").begin_object().field("message", error.line());
  out.field("type", kind.status < 500 ? "invalid_request_error" : "server_error").key("param").raw("null");
  out.field("code", kind.code).end_object();
}

std::string openai_error_body(const Error& error) {
  json::Writer out;
  write_openai_error(out.begin_object(), error);
  return out.end_object().take();
}

std::string openai_error_event(const Error& error, size_t /*events_before*/) {
  return concat("data: ", openai_error_body(error), "\n\n");
}

std::string error_body(Api api, const Error& error) { return format_of(api).error_body(error); }

std::string error_event(Api api, const Error& error, size_t events_before) {
  return format_of(api).error_event(error, events_before);
}

}  // namespace reckon::api
