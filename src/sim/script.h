// What a simulated Qwen3 replica says to a chat request. The words are canned; the form is vLLM's.
#pragma once

#include "json/document.h"
#include "json/writer.h"

namespace reckon::sim {

constexpr std::string_view kModel = "Qwen/Qwen3-32B-simulated";

// A word stands for a token. With ignore_eos, the answer goes on up to the limit. As on vLLM, a request may
// ask for a ticket or bring one, ask for token ids, or give the ids that its answer is to go on from.
class Script {
 public:
  Script(json::Value request, std::string id, size_t prompt_tokens);

  [[nodiscard]] size_t tokens() const { return tokens_; }
  [[nodiscard]] size_t prompt_tokens() const { return prompt_tokens_; }
  [[nodiscard]] bool has_ticket() const { return ticket_cached_.has_value(); }
  [[nodiscard]] std::string events(size_t from, size_t to, size_t cached) const;
  [[nodiscard]] std::string body(size_t cached) const;

 private:
  [[nodiscard]] std::string word(size_t index) const;
  [[nodiscard]] json::Writer begin(std::string_view object) const;
  std::string end_with_usage(json::Writer& out, size_t cached) const;

  std::string id_;
  size_t prompt_tokens_;
  bool wants_usage_;
  bool wants_ticket_;
  std::optional<int64_t> ticket_cached_;
  std::string prompt_ids_;  // As JSON. Empty unless ids were asked for.
  size_t first_word_ = 0;
  std::vector<std::string_view> thoughts_;
  std::vector<std::string_view> answer_;
  size_t tokens_;
  std::string_view finish_reason_;
};

}  // namespace reckon::sim
