#include "api/message_texts.h"

#include <algorithm>

#include "api/form.h"
#include "api/regex_literals.h"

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
  return is_any(key, {"model", "stream_options", "previous_response_id", "cache_salt", "request_id", "rid", "lora_path",
                      "tool_choice", "include", "service_tier", "reasoning", "reasoning_effort", "thinking",
                      "encoding_format", "logit_bias", "truncation"});
}

bool is_metadata(Value key) {
  return is_any(key, {"user", "metadata", "safety_identifier", "prompt_cache_key", "session_id"});
}

bool holds_media_data(Value key) { return is_any(key, {"image_data", "audio_data", "video_data"}); }

bool names_tokens(Value key) {
  return is_any(key, {"input_ids", "token_ids", "prompt_token_ids", "input_embeds", "prompt_embeds"});
}

bool has_numbers(Value list, bool may_nest = true) {
  for (const Value item : list.items()) {
    if (item.number() || (may_nest && has_numbers(item, false))) return true;
  }
  return false;
}

// Whether a field gives a server token ids or embeddings, which it takes beside the text or in its place.
bool holds_tokens(Value key, Value value, size_t depth = 0) {
  if (names_tokens(key)) return value.is_array() ? value.has_children() : value.is_set();
  if (is_any(key, {"query", "items"})) return has_numbers(value);
  if (depth > 2 || !is_any(key, {"kv_transfer_params", "vllm_xargs", "prompt"})) return false;
  for (const Value item : value.items()) {
    if (holds_tokens(key, item, depth + 1)) return true;
  }
  for (const json::Member member : value.members()) {
    if (holds_tokens(member.key, member.value, depth + 1)) return true;
  }
  return false;
}

// An identifier, and not prose or an address.
bool is_word(std::string_view raw) {
  constexpr size_t kLongestWord = 256;
  return raw.size() <= kLongestWord && raw.find_first_of(" @\\") == std::string_view::npos &&
         std::ranges::all_of(raw, [](char c) { return static_cast<uint8_t>(c) < 0x80; });
}

// Media, and words of the protocol. In the user's own data, as in `documents`, these keys may hold anything.
bool is_structure(Value type, Value key, Value value, bool is_message, bool is_protocol) {
  if (value.is_array()) return is_protocol && key.equals("required");
  if (!is_protocol && !type.exists()) return false;
  if (!value.is_string()) return is_any(key, {"image_url", "video_url", "audio_url", "input_audio", "image_embeds"});
  if (is_any(key, {"signature", "encrypted_content", "image_url", "video_url", "audio_url", "file_url", "file_data",
                   "image_embeds"}) ||
      (is_any(key, {"data", "url"}) && is_any(type, {"base64", "url", "redacted_thinking", "prompt_embeds"})))
    return value.raw().find(' ') == std::string_view::npos;
  if (!is_word(value.raw())) return false;
  if (!is_protocol) return key.equals("type");
  if (key.equals("name")) return !is_message;  // A message's own is a participant's.
  return is_any(key, {"role", "type", "id", "tool_call_id", "call_id", "tool_use_id", "file_id", "status", "detail",
                      "media_type", "format", "$ref", "$schema"});
}

bool holds_regex(Value parent, Value key, Value value) {
  return value.is_string() && (is_any(key, {"regex", "guided_regex", "pattern"}) ||
                               (key.equals("definition") && parent["syntax"].equals("regex")));
}

bool is_signed_thinking(Value block) {
  return block["type"].equals("thinking") && block["thinking"].is_string() && block["signature"].raw().size() > 2 &&
         block["signature"].is_string();
}

// Items of the Responses API have a type in place of a role.
Role role_of_item(Value item) {
  if (item["type"].equals("additional_tools")) return Role::kSystem;
  const bool is_models =
      !item["role"].exists() && (item["type"].equals("reasoning") || item["type"].raw().ends_with("_call\""));
  return is_models ? Role::kAssistant : role_of(item["role"]);
}

class Walker {
 public:
  void add(Role role, Value value, bool is_protocol = true, bool is_document = false) {
    is_protocol_ = is_protocol;
    found_.all.push_back({.role = role, .pieces = {}, .is_document = is_document});
    walk(value, found_.all.size() - 1, 0);
    drop_if_empty();
  }

  void add_data(Value value) { add_whole({Role::kSystem}, {{value.raw(), {}, true}}); }

  // Each value is read alone, so that what is found in one does not change with the others.
  void add_metadata(Value value, Value key = {}) {
    if (value.is_object() && !key.exists()) {
      for (const json::Member member : value.members()) add_metadata(member.value, member.key);
      return;
    }
    if (!value.is_string() && !value.number() && !value.has_children()) return;
    const MessageText message{.role = Role::kUser, .is_history = true, .is_metadata = true};
    const TextPiece piece = value.has_children() ? TextPiece{value.raw(), {}, true} : TextPiece{value.raw(), value};
    key.exists() ? add_whole(message, {{key.raw(), key, false, true}, piece}) : add_whole(message, {piece});
  }

  void add_whole(MessageText message, std::initializer_list<TextPiece> pieces) {
    found_.all.push_back(std::move(message));
    for (const TextPiece& piece : pieces) add_strand(found_.all.size() - 1, piece);
    drop_if_empty();
  }

  // A conversation's messages, or a batch of conversations or of plain prompts.
  void add_turns(Value list, bool may_nest = true) {
    if (!list.is_array()) return add(Role::kUser, list);
    const size_t first = found_.all.size();
    size_t latest = first;
    if (may_nest) found_.all.reserve(first + std::min(list.size(), MessageTexts::kMostPieces));
    for (const Value item : list.items()) {
      found_.has_tokens = found_.has_tokens || item.number().has_value();
      if (item.is_array() && may_nest) {
        add_turns(item, false);
      } else if (!item.is_object()) {
        if (!item.number()) add(Role::kUser, item);
      } else {
        const Role role = role_of_item(item);
        if (role != Role::kAssistant && role != Role::kSystem && !is_part(item)) latest = found_.all.size();
        if (role == Role::kAssistant) add_signed_thinking(item["content"]);
        add(is_part(item) ? Role::kUser : role, item);
      }
    }
    for (size_t i = first; i < found_.all.size(); ++i) {
      MessageText& message = found_.all[i];
      message.is_history =
          message.is_history || message.role == Role::kTool || (i < latest && message.role != Role::kSystem);
    }
  }

  MessageTexts take() {
    std::erase_if(found_.all, [](const MessageText& message) { return message.pieces.empty(); });
    return std::move(found_);
  }

 private:
  static bool is_part(Value item) { return !item["role"].exists() && is_any(item["type"], {"text", "input_text"}); }

  // It comes before the rest of its message, so that nothing that is found there is masked in it.
  void add_signed_thinking(Value blocks) {
    signed_.clear();
    for (const Value block : blocks.items()) {
      if (!is_signed_thinking(block)) continue;
      signed_.push_back(block["thinking"].raw().data());
      add_whole({.role = Role::kAssistant, .pieces = {}, .is_signed = true},
                {{block["thinking"].raw(), block["thinking"]}});
    }
  }

  [[nodiscard]] bool was_added_as_signed(Value text) const {
    return std::ranges::binary_search(signed_, text.raw().data());
  }

  void add_strand(size_t message, const TextPiece& piece) {
    if (++strands_ <= MessageTexts::kMostPieces) return found_.all[message].pieces.push_back(piece);
    found_.skipped_bytes += std::max<size_t>(piece.raw.size(), 1);
  }

  void drop_if_empty() {
    if (found_.all.back().pieces.empty()) found_.all.pop_back();
  }

  void walk(Value value, size_t message, size_t depth, bool is_data = false) {
    if (value.is_string()) return add_strand(message, {value.raw(), value, is_data});
    if (!value.has_children()) return;
    if (is_data || depth == kDeepestWalk) return add_strand(message, {value.raw(), {}, true});
    // A look-up takes a pass over the members, so these are made once.
    const Value type = value["type"];
    const bool is_message = depth == 0 && value["role"].exists();
    found_.has_tokens = found_.has_tokens || (is_protocol_ && type.equals("prompt_embeds"));
    const bool is_result = depth > 0 && type.equals("tool_result");
    const Role role = found_.all[message].role;
    const bool is_document = depth > 0 && role == Role::kUser && is_any(type, {"document", "search_result"});
    if (is_result || is_document) {
      message = found_.all.size();
      found_.all.push_back({.role = is_result ? Role::kTool : role, .pieces = {}, .is_document = is_document});
    }
    for (const Value item : value.items()) walk(item, message, depth + 1);
    for (const auto [key, inner] : value.members()) {
      if (is_structure(type, key, inner, is_message, is_protocol_) || was_added_as_signed(inner)) continue;
      if (is_protocol_ && holds_regex(value, key, inner)) {
        add_strand(message, {.raw = inner.raw(), .string = inner, .is_regex = true});
        continue;
      }
      const bool holds_data = key.equals("arguments") || (key.equals("input") && type.equals("tool_use")) ||
                              (inner.is_object() && is_any(key, {"content", "output"}) && depth == 0);
      walk(inner, message, depth + 1, holds_data);
    }
    if (is_result || is_document) drop_if_empty();
  }

  MessageTexts found_;
  std::vector<const char*> signed_;  // Of the message that is being read, in order.
  size_t strands_ = 0;
  bool is_protocol_ = true;
};

}  // namespace

std::string TextPiece::text() const {
  if (is_regex) return RegexLiterals(string.string()).text();
  return string.is_string() ? string.string() : std::string(raw);
}

Origin MessageText::origin() const {
  if (role == Role::kTool || is_document) return Origin::kRetrieved;
  return role == Role::kUser ? Origin::kPerson : Origin::kTrusted;
}

std::string MessageText::text() const {
  std::string joined;
  for (const TextPiece& piece : pieces) {
    if (&piece != pieces.data()) joined += '\n';
    const bool is_plain = piece.string.is_string() && !piece.is_regex;
    is_plain ? piece.string.append_string(joined) : static_cast<void>(joined += piece.text());
  }
  return joined;
}

size_t MessageTexts::held_bytes() const {
  size_t bytes = all.capacity() * sizeof(MessageText);
  for (const MessageText& message : all) bytes += message.pieces.capacity() * sizeof(TextPiece);
  return bytes;
}

MessageTexts find_message_texts(Value body) {
  // `text` is the prompt on SGLang's /generate, and as an object it is the reply's format on the Responses API.
  const auto holds_turns = [](Value key, Value value) {
    return is_any(key, {"messages", "input", "prompt", "texts"}) || (key.equals("text") && !value.is_object());
  };
  Walker walker;
  bool has_tokens = false;
  for (const auto [key, value] : body.members()) {
    has_tokens = has_tokens || holds_tokens(key, value);
    if (holds_turns(key, value) || is_setting(key) || holds_media_data(key) || names_tokens(key)) continue;
    if (is_metadata(key)) {
      walker.add_metadata(value);
    } else if (holds_regex(body, key, value)) {
      walker.add_whole({Role::kSystem}, {{.raw = value.raw(), .string = value, .is_regex = true}});
    } else if (key.equals("chat_template_kwargs") && value.has_children()) {
      walker.add_data(value);
    } else {
      const bool is_system = is_any(key, {"system", "instructions", "tools", "functions", "response_format", "text"});
      // A reranker's documents are not read by a model that follows instructions.
      const bool is_document = key.equals("documents");
      walker.add(is_system ? Role::kSystem : Role::kUser, value, !is_document,
                 is_document && body["messages"].exists());
    }
  }
  for (const auto [key, value] : body.members()) {
    if (holds_turns(key, value)) walker.add_turns(value);
  }
  MessageTexts found = walker.take();
  found.has_tokens = found.has_tokens || has_tokens;
  return found;
}

MessageTexts find_form_texts(std::string_view content_type, std::string_view body) {
  Walker walker;
  for (const std::string_view name : {"prompt", "hotwords"}) {
    for (const std::string_view field : find_form_fields(content_type, body, name))
      walker.add_whole({Role::kUser}, {{field}});
  }
  return walker.take();
}

}  // namespace reckon::api
