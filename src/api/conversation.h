// What the user is asking now, among a conversation's turns.
#pragma once

#include "api/view.h"

namespace reckon::api {

struct Conversation {
  // The last thing that the person wrote, short of a follow-up such as "why?". In a tool loop, what began the loop.
  std::string question;
  bool is_chore = false;  // A chat UI asks for a title or the like.
  bool goes_on = false;   // A follow-up or a tool's result comes after the question.
  // Each stands for the system prompt and the user's turns up to a point, and is the same in every later request.
  uint64_t key = 0;
  std::optional<uint64_t> earlier_key;  // For the question before.
  uint64_t first_key = 0;
};

Conversation read_conversation(const View& view);

// It means nothing without what came before.
bool is_follow_up(std::string_view text);

}  // namespace reckon::api
