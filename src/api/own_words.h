// Finds a person's own words in a user's message, to which an agent or a chat UI has added text of its own.
#pragma once

#include <span>
#include <string>

namespace reckon::api {

// `parts` are the message's texts. The result is empty if the client wrote all of it. `needs_plain_ask` is for a
// message that follows a tool's result or another message of the user's, where text in unknown tags is taken for the
// client's.
std::string own_words(std::span<const std::string> parts, bool needs_plain_ask);

// Whether the text asks for a title, tags or the like for a chat. That takes no thinking, whatever the chat is about.
bool is_chore(std::string_view text);

}  // namespace reckon::api
