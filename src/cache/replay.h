// Turns a reply into its stored form, which is the whole reply in its own API, and gives that to another request.
#pragma once

#include "api/reply_content.h"
#include "api/translate/reply_builder.h"

namespace reckon::cache {

// Only thinking and text that the model ended by itself, with no error.
bool is_storable(const api::ReplyContent& content);

// For a reply that came as a stream.
std::string as_whole_reply(api::ReplyTerms terms, const std::string& model, const api::ReplyContent& content,
                           const Usage& usage, const std::string& id);

// The stored reply under a new id, whole or as a stream.
std::string replay(std::string_view stored, api::ReplyTerms terms);

// A replayed Responses reply has an id that no replica knows. This gives the one that it was made from.
std::string_view original_response_id(std::string_view id);

}  // namespace reckon::cache
