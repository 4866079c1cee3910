// Changes the text of messages, and nothing else in the body.
#pragma once

#include "api/message_texts.h"

namespace reckon::api {

struct Replacement {
  size_t begin;  // In the message's text.
  size_t end;
  std::string_view label;  // For the caller's own use.
};

class Rewriter {
 public:
  // Gets the text that goes, and gives what stands in for it, which needs no escapes in JSON.
  using StandIn = std::function<std::string(std::string_view label, std::string_view value, bool is_json_number)>;

  explicit Rewriter(std::string_view body) : body_(body) {}

  // `replacements` are in order and do not overlap. Text that is JSON stays JSON: only what is inside its strings and
  // numbers is replaced.
  void replace(const MessageText& message, std::span<const Replacement> replacements, const StandIn& stand_in);
  void replace_whole(const MessageText& message, std::string_view notice);

  [[nodiscard]] bool has_changes() const { return !changes_.empty(); }
  [[nodiscard]] bool has_failed() const { return has_failed_; }  // A value in a regex could not be replaced.
  std::string body();

 private:
  void set(const TextPiece& piece, std::string text);

  std::string_view body_;
  std::vector<std::pair<std::string_view, std::string>> changes_;
  bool has_failed_ = false;
};

bool is_json_container(std::string_view text);

}  // namespace reckon::api
