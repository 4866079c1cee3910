#include "api/prefix.h"

#include "api/format.h"
#include "base/hash.h"
#include "json/splice.h"

namespace reckon::api {
namespace {

using json::Value;

constexpr size_t kBlockBytes = 1024;
constexpr size_t kMessageBytes = 16;  // What a template puts around one.
constexpr size_t kImageBytes = 4000;

class Chain {
 public:
  explicit Chain(uint64_t seed) : hash_(seed) {}

  void add_text(std::string_view text) {
    while (!text.empty() && prefix_.blocks.size() < Prefix::kMostBlocks) {
      const std::string_view piece = text.substr(0, kBlockBytes - open_);
      text.remove_prefix(piece.size());
      hash_ = hash64(piece, hash_);
      bytes_ += piece.size();
      open_ += piece.size();
      if (open_ == kBlockBytes) cut();
    }
  }

  // A string and a list of one text part are the same to a template, and a part's cache_control moves from turn to
  // turn.
  void add_content(Value content, bool may_nest = true) {
    if (content.is_string() && is_in_system_) {
      for (const std::string_view piece : without_billing_line(content)) add_text(piece);
      return;
    }
    if (content.is_string()) return add_text(content.raw().substr(1, content.raw().size() - 2));
    if (!content.is_array() || content.at(0).number()) return add_text(content.raw());
    for (const Value part : content.items()) {
      if (part.is_string() || part["text"].is_string()) {
        add_content(part.is_string() ? part : part["text"]);
      } else if (may_nest && part["content"].exists()) {
        add_content(part["content"], false);
      } else if (part["input"].exists() || part["thinking"].exists()) {
        add_text(part["input"].raw());
      } else {
        add_media(part);
      }
    }
  }

  void add_system(Value content) {
    is_in_system_ = true;
    add_content(content);
  }

  void add_message(Value message) {
    if (!message.is_object()) return add_content(message);
    const Role role = role_of(message["role"]);
    is_in_system_ = role == Role::kSystem;
    hash_ = hash64(message["role"].raw(), hash_);
    for (const std::string_view key : {"content", "output", "arguments", "tool_calls"}) {
      if (message[key].is_set()) key == "tool_calls" ? add_text(message[key].raw()) : add_content(message[key]);
    }
    prefix_.is_later_turn = prefix_.is_later_turn || (prefix_.opening != 0 && role != Role::kUser);
    end_message();
    if (role == Role::kUser && prefix_.opening == 0) prefix_.opening = hash_;
    if (prefix_.head == 0) prefix_.head = prefix_.opening;
  }

  void end_message() {
    is_in_system_ = false;
    bytes_ += kMessageBytes;
    hash_ = Random::mix(hash_ + 1);
    cut();
  }

  Prefix take() {
    if (open_ > 0) cut();
    if (prefix_.opening == 0) prefix_.opening = hash_;
    if (prefix_.head == 0) prefix_.head = hash_;
    return std::move(prefix_);
  }

 private:
  void add_media(Value part) {
    for (const auto [key, value] : part.members()) {
      if (!key.equals("cache_control")) hash_ = hash64(value.raw(), hash_);
    }
    bytes_ += kImageBytes;
    cut();
  }

  void cut() {
    open_ = 0;
    if (prefix_.blocks.size() < Prefix::kMostBlocks)
      prefix_.blocks.push_back({hash_, static_cast<uint32_t>(bytes_ / kBytesPerToken)});
    if (prefix_.head == 0 && bytes_ >= kBlockBytes) prefix_.head = hash_;
  }

  Prefix prefix_;
  uint64_t hash_;
  size_t bytes_ = 0;
  size_t open_ = 0;
  bool is_in_system_ = false;
};

}  // namespace

Prefix read_prefix(const Route& route, Value body, uint64_t seed) {
  Chain chain(seed);
  if (route.api == Api::kOther || !body.exists()) return chain.take();
  for (const std::string_view key : {"tools", "documents", "system", "instructions"}) {
    if (!body[key].is_set()) continue;
    key == "tools" || key == "documents" ? chain.add_text(body[key].raw()) : chain.add_system(body[key]);
    chain.end_message();
  }
  const Value turns = body[format_of(route.api).turns_field];
  if (route.api == Api::kCompletions) chain.add_content(body["prompt"]);
  if (turns.is_string()) chain.add_content(turns);
  for (const Value message : turns.items()) chain.add_message(message);
  return chain.take();
}

std::string_view session_field(Value body) {
  for (const std::string_view path : {"session_id", "session_params.session_id", "prompt_cache_key",
                                      "metadata.session_id", "metadata.user_id", "user"}) {
    if (const Value value = json::find(body, path); value.is_string() && value.raw().size() > 2)
      return value.raw().substr(1, value.raw().size() - 2);
  }
  return {};
}

}  // namespace reckon::api
