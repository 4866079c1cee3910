#include "api/system_prompt.h"

#include "api/format.h"
#include "json/writer.h"

namespace reckon::api {
namespace {

std::string with_first(json::Value list, std::string_view item) {
  return concat('[', item, list.has_children() ? "," : "", list.raw().substr(1));
}

std::string prepended(json::Value content, std::string_view text) {
  const std::string quoted = json::quoted(text);
  if (content.is_array()) return with_first(content, concat(R"({"type":"text","text":)", quoted, "}"));
  return content.is_string() ? concat(quoted.substr(0, quoted.size() - 1), "\\n\\n", content.raw().substr(1)) : quoted;
}

}  // namespace

void prepend_system(Api api, json::Value body, std::string_view text, json::Splice& edits) {
  if (const std::string_view key = format_of(api).system_field; !key.empty())
    return edits.set(key, prepended(body[key], text));
  const json::Value messages = body["messages"];
  if (!messages.is_array()) return;
  const json::Value content = messages.at(0)["content"];
  if (role_of(messages.at(0)["role"]) != Role::kSystem || !content.exists()) {
    return edits.set("messages",
                     with_first(messages, concat(R"({"role":"system","content":)", json::quoted(text), "}")));
  }
  const auto at = static_cast<size_t>(content.raw().data() - messages.raw().data());
  edits.set("messages", concat(messages.raw().substr(0, at), prepended(content, text),
                               messages.raw().substr(at + content.raw().size())));
}

}  // namespace reckon::api
