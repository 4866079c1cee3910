#include "api/passages.h"

#include <algorithm>

#include "api/form.h"

namespace reckon::api {
namespace {

using json::Value;
using Names = std::initializer_list<std::string_view>;

// Deeper values are read as the JSON that they are, which bounds the recursion.
constexpr size_t kDeepestWalk = 32;

bool is_any(Value key, Names names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return key.equals(name); });
}

bool is_setting(Value key) {
  return is_any(key, {"model", "user", "metadata", "stream_options", "previous_response_id", "cache_salt", "request_id",
                      "session_id", "prompt_cache_key", "safety_identifier", "tool_choice", "include", "service_tier",
                      "reasoning", "reasoning_effort", "thinking", "encoding_format", "logit_bias", "truncation"});
}

// An identifier, and not prose or an address.
bool is_word(std::string_view raw) {
  constexpr size_t kLongestWord = 256;
  return raw.size() <= kLongestWord && raw.find_first_of(" @\\") == std::string_view::npos &&
         std::ranges::all_of(raw, [](char c) { return static_cast<uint8_t>(c) < 0x80; });
}

// Media, and words of the protocol. In the user's own data, as in `documents`, these keys may hold anything.
// A message's own `name` is a participant's, and is read.
bool is_structure(Value object, Value key, Value value, size_t depth, bool is_protocol) {
  if (value.is_array()) return is_protocol && key.equals("required");
  if (!is_protocol && !object["type"].exists()) return false;
  if (!value.is_string()) return is_any(key, {"image_url", "video_url", "audio_url", "input_audio", "image_embeds"});
  if (is_any(key, {"signature", "encrypted_content", "image_url", "video_url", "audio_url", "file_url", "file_data",
                   "image_embeds"}) ||
      (is_any(key, {"data", "url"}) && is_any(object["type"], {"base64", "url", "redacted_thinking"})))
    return value.raw().find(' ') == std::string_view::npos;
  if (!is_word(value.raw())) return false;
  if (!is_protocol) return key.equals("type");
  if (key.equals("name")) return depth > 0 || !object["role"].exists();
  return is_any(key, {"role", "type", "id", "tool_call_id", "call_id", "tool_use_id", "file_id", "status", "detail",
                      "media_type", "format", "$ref", "$schema"});
}

class Walker {
 public:
  void add(Role role, Value value, bool is_protocol = true) {
    is_protocol_ = is_protocol;
    found_.all.push_back({role});
    walk(value, found_.all.size() - 1, 0);
  }

  void add_data(Value value) { found_.all.push_back({Role::kSystem, false, {{value.raw(), {}, true}}}); }

  // A conversation's messages, or a batch of conversations or of plain prompts.
  void add_turns(Value list, bool may_nest = true) {
    if (!list.is_array()) return add(Role::kUser, list);
    const size_t first = found_.all.size();
    size_t latest = first;

    for (const Value item : list.items()) {
      found_.has_tokens = found_.has_tokens || item.number().has_value();
      if (item.is_array() && may_nest) {
        add_turns(item, false);
      } else if (!item.is_object()) {
        if (!item.number()) add(Role::kUser, item);
      } else {
        const Role role = role_of(item["role"]);
        if (role != Role::kAssistant && role != Role::kSystem && !is_part(item)) latest = found_.all.size();

        add(is_part(item) ? Role::kUser : role, item);
      }
    }
    for (size_t i = first; i < found_.all.size(); ++i) {
      Passage& passage = found_.all[i];
      passage.is_history =
          passage.is_history || passage.role == Role::kTool || (i < latest && passage.role != Role::kSystem);
    }
  }

  Passages take() {
    std::erase_if(found_.all, [](const Passage& passage) { return passage.strands.empty(); });
    return std::move(found_);
  }

 private:
  static bool is_part(Value item) { return !item["role"].exists() && is_any(item["type"], {"text", "input_text"}); }

  void walk(Value value, size_t passage, size_t depth, bool is_data = false) {
    if (value.is_string()) return found_.all[passage].strands.push_back({value.raw(), value, is_data});
    if (!value.has_children()) return;
    if (is_data || depth == kDeepestWalk) return found_.all[passage].strands.push_back({value.raw(), {}, true});
    if (depth > 0 && value["type"].equals("tool_result")) {
      passage = found_.all.size();
      found_.all.push_back({Role::kTool});
    }
    for (const Value item : value.items()) walk(item, passage, depth + 1);
    for (const auto [key, inner] : value.members()) {
      if (is_structure(value, key, inner, depth, is_protocol_)) continue;
      const bool holds_data = key.equals("arguments") || (key.equals("input") && value["type"].equals("tool_use")) ||
                              (inner.is_object() && is_any(key, {"content", "output"}) && depth == 0);
      walk(inner, passage, depth + 1, holds_data);
    }
  }

  Passages found_;
  bool is_protocol_ = true;
};

}  // namespace

std::string Passage::text() const {
  std::string joined;
  for (const Strand& strand : strands) {
    if (&strand != strands.data()) joined += '\n';
    strand.string.exists() ? strand.string.append_string(joined) : static_cast<void>(joined += strand.raw);
  }
  return joined;
}

size_t Passages::held_bytes() const {
  size_t bytes = all.capacity() * sizeof(Passage);
  for (const Passage& passage : all) bytes += passage.strands.capacity() * sizeof(Strand);
  return bytes;
}

Passages find_passages(Value body) {
  const auto holds_turns = [](Value key) { return is_any(key, {"messages", "input", "prompt", "texts"}); };
  Walker walker;
  for (const auto [key, value] : body.members()) {
    if (holds_turns(key) || is_setting(key) || key.equals("prompt_embeds")) continue;
    if (key.equals("chat_template_kwargs") && value.has_children()) {
      walker.add_data(value);
    } else {
      const bool is_system = is_any(key, {"system", "instructions", "tools", "functions", "response_format", "text"});
      walker.add(is_system ? Role::kSystem : Role::kUser, value, is_system || !key.equals("documents"));
    }
  }
  for (const auto [key, value] : body.members()) {
    if (holds_turns(key)) walker.add_turns(value);
  }
  Passages found = walker.take();
  found.has_tokens = found.has_tokens || body["prompt_embeds"].is_set();
  return found;
}

Passages find_form_passages(std::string_view content_type, std::string_view body) {
  Passages found;
  for (const std::string_view name : {"prompt", "hotwords"}) {
    for (const std::string_view field : find_form_fields(content_type, body, name))
      found.all.push_back({Role::kUser, false, {{field}}});
  }
  return found;
}

}  // namespace reckon::api
