// Edits to Chat Completions replies that Reckon asked for in another way than the client did.
#pragma once

#include <string>
#include <string_view>

namespace reckon::api {

// `bytes` are a whole reply, or whole events of a stream.
std::string without_logprobs(std::string_view bytes, bool is_stream);

// The id of the first of these events that has one, as JSON. Otherwise "".
std::string stream_id(std::string_view events);

// Events of a second stream, made to go on from the one with this id.
std::string as_continuation(std::string_view events, const std::string& id);

}  // namespace reckon::api
