// The three rewritings of a request. Each gives the new body, and throws a Failure for what it cannot carry over.
#pragma once

#include "api/translate/translation.h"
#include "json/writer.h"

namespace reckon::api {

struct TranslationContext {
  const config::Server& server;
  const config::Family& family;
  Translation& result;
};

std::string chat_from_messages(json::Value body, bool counts_tokens, const TranslationContext& context);
std::string chat_from_responses(json::Value body, const TranslationContext& context);
std::string messages_from_chat(json::Value body, const TranslationContext& context);

// `what` names a field or a type, and must be safe to show.
[[noreturn]] void refuse_to_translate(std::string_view what, std::string_view remedy = "leave it out");
[[noreturn]] void refuse_type(std::string_view kind, json::Value type);

// Each writes nothing if the value is absent or null.
void copy_field(json::Writer& out, std::string_view name, json::Value value);
void copy_fields(json::Writer& out, json::Value from, std::initializer_list<std::string_view> names);

}  // namespace reckon::api
