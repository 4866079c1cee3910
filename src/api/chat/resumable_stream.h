// Follows a stream of Chat Completions or Completions, so that another replica can write the rest if it breaks, and
// makes the parts look like one stream.
//
// vLLM is asked for the token ids, and the next replica gets exactly those. Without ids, it gets the text so far.
#pragma once

#include "api/request_body.h"
#include "json/replacements.h"

namespace reckon::api {

// What earlier parts of a stream have written, in tokens.
struct EarlierOutput {
  int64_t tokens = 0;
  int64_t reasoning = 0;
};

class ResumableStream {
 public:
  // False if the request keeps state in the replica beyond its tokens, such as a grammar or a seed.
  static bool can_resume(const RequestBody& body);

  // The body must outlast it.
  explicit ResumableStream(const RequestBody& body) : body_(&body) {}

  // Takes whole events, and leaves what the client is to get. From a server's error or an abort on, it withholds all.
  void pass(std::string& events);
  [[nodiscard]] bool is_broken() const { return is_broken_; }
  [[nodiscard]] std::string withheld() const;  // Ending as a stream does.

  // If its last token has come, only these events can be missing.
  [[nodiscard]] bool has_finished() const { return has_finished_; }
  [[nodiscard]] std::string closing_events() const;

  // How the request must change to ask for the rest. Nothing if that cannot be done safely. Text alone can be continued
  // only by a server that takes a partial answer, and only if the model was not to think.
  [[nodiscard]] std::optional<BodyChanges> request_for_rest(bool may_use_text) const;
  // The next events are the answer to that request. They are withheld unless they show that it was understood.
  void begin_next_part();

  [[nodiscard]] EarlierOutput output() const { return output_; }
  [[nodiscard]] int64_t prompt_tokens() const { return prompt_tokens_; }  // 0 if there were no ids.
  [[nodiscard]] size_t held_bytes() const { return ids_.capacity() + text_.capacity(); }
  void give_up();  // Frees those bytes, after which nothing can be resumed.

 private:
  [[nodiscard]] bool is_chat() const { return body_->route().api == Api::kChat; }
  [[nodiscard]] std::optional<BodyChanges> rest_by_text() const;
  bool read_chunk(json::Value chunk, json::Replacements& changes);
  void read_prompt(json::Value ids);
  bool read_choice(json::Value choice, json::Replacements& changes);
  void add_earlier_output(json::Value usage, json::Replacements& changes) const;

  const RequestBody* body_;
  std::string id_;  // These three are JSON, from the first chunk.
  std::string created_;
  std::string model_;

  // The prompt's and the output's, with commas. Tokens that have shown the client nothing yet, such as half of a
  // character, are after `shown_ids_`. The next replica writes those again.
  std::string ids_;
  size_t shown_ids_ = 0;
  int64_t unshown_tokens_ = 0;
  int64_t prompt_tokens_ = 0;
  std::string text_;  // Kept only if there are no ids.

  EarlierOutput output_;
  EarlierOutput earlier_;       // As this part began.
  std::string repeated_space_;  // Templates trim the text's end, so the next part writes this again.
  std::string withheld_;
  bool is_first_chunk_ = true;  // Of its part.
  bool is_later_part_ = false;
  bool is_resumable_ = true;
  bool is_broken_ = false;
  bool has_finished_ = false;
  bool has_usage_ = false;
};

}  // namespace reckon::api
