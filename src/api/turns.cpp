#include "api/turns.h"

#include "base/text.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr size_t kTokensPerMessage = 4;
constexpr size_t kTokensPerImage = 1000;

bool is_media(Value part) {
  const std::string type = part["type"].string();
  return std::ranges::any_of(std::array{"image", "audio", "video", "file"},
                             [&](const char* kind) {
                               return type.find(kind) != std::string::npos || part[concat(kind, "_url")].exists();
                             }) ||
         (type == "document" && !part["source"]["type"].equals("text"));
}

void add_segment(View& view, Role role, size_t turn, Value text) {
  const auto is_only_billing = [&] {
    const auto [before, after] = without_billing_line(text);
    return before.empty() && after.empty() && text.raw().size() > 2;
  };
  if (view.segments.size() <= kMostSegments && (role != Role::kSystem || !is_only_billing()))
    view.segments.push_back({role, turn, text});
}

}  // namespace

void add_content(View& view, Role role, size_t turn, Value content) {
  if (content.is_string()) add_segment(view, role, turn, content);
  for (const Value part : content.items()) {
    if (const Value text = part.is_string() ? part : part["text"]; text.is_string()) {
      add_segment(view, role, turn, text);
    } else if (role != Role::kTool && part["type"].equals("tool_result")) {
      view.in_tool_loop = true;
      add_content(view, Role::kTool, turn, part["content"]);
    } else if (part.is_object() && is_media(part)) {
      view.has_media = true;
      view.prompt_tokens += kTokensPerImage;
    } else {
      view.prompt_tokens += part.number() ? 1 : part.raw().size() / kBytesPerToken;
    }
  }
}

void add_messages(View& view, Value messages) {
  size_t turn = 0;
  view.segments.reserve(std::min(view.segments.size() + messages.size(), kMostSegments));
  for (const Value message : messages.items()) {
    const Role role = role_of(message["role"]);
    const size_t calls = message["tool_calls"].raw().size() + message["arguments"].raw().size();
    // Agents add system notes after a tool's result, and the loop goes on.
    if (role != Role::kSystem) view.in_tool_loop = role == Role::kTool;
    view.prefilled = role == Role::kAssistant && !message["tool_calls"].has_children();
    view.prompt_tokens += kTokensPerMessage + calls / kBytesPerToken;
    add_content(view, role, ++turn, message["content"]);
    add_content(view, Role::kTool, turn, message["output"]);
  }
}

std::optional<double> number_in(Value given) {
  return given.is_string() ? parse_number<double>(given.string()) : given.number();
}

bool is_on(Value flag) {
  const std::string word = lower(flag.is_string() ? flag.string() : flag.raw());
  return flag.is_set() && number_in(flag) != 0 &&
         std::ranges::count(std::array<std::string_view, 5>{"false", "f", "no", "n", "off"}, word) == 0;
}

}  // namespace reckon::api
