// All the text in a request, for the guards. Whatever is not known to be something else counts as text,
// so a field that an API gains later is read too.
#pragma once

#include <functional>
#include <span>

#include "api/view.h"

namespace reckon::api {

// A stretch of the body: a JSON string with its quotes, or text as it stands, such as a tool call's JSON object.
struct TextPiece {
  std::string_view raw;
  json::Value string;    // A number or absent, for text as it stands. A number that changes becomes a string.
  bool is_json = false;  // Its text has to remain JSON.
  bool is_key = false;   // It is read as a cue to what follows, and never changed.

  bool is_regex = false;  // It constrains the output. Its text is what it matches literally, as far as it does.

  [[nodiscard]] std::string text() const;
};

// Who wrote a text, which says what may be expected in it.
enum class Origin : uint8_t {
  kPerson,     // Or the person's client, whose notes anyone could imitate.
  kTrusted,    // The operator or the model. They speak of instructions far more often.
  kRetrieved,  // A tool's result or a document, in which no request to the model belongs.
};

// One message, one tool result, or one other field of the request.
struct MessageText {
  Role role;
  bool is_history = false;  // A tool's result or an earlier turn, which a client sends again with every request.
  std::vector<TextPiece> pieces;
  bool is_metadata = false;  // It names or describes the caller, as `user` does, and no model reads it.
  bool is_document = false;  // The client has fetched it for the model, as it has a tool's result.
  bool is_signed = false;    // Thinking that a server may verify, so it must go back as the server wrote it.

  [[nodiscard]] Origin origin() const;

  [[nodiscard]] std::string text() const;  // The pieces' texts, with a line break between them.
};

struct MessageTexts {
  static constexpr size_t kMostPieces = 100'000;

  std::vector<MessageText> all;  // In an order that a conversation's later requests only add to.
  bool has_tokens = false;       // Some of the prompt is token ids or embeddings, which cannot be read.
  size_t skipped_bytes = 0;      // Of the pieces past kMostPieces.

  [[nodiscard]] size_t held_bytes() const;
};

MessageTexts find_message_texts(json::Value body);
MessageTexts find_form_texts(std::string_view content_type, std::string_view body);

}  // namespace reckon::api
