// What a reply says, on any of the APIs, whole or streamed.
#pragma once

#include <string>
#include <vector>

#include "api/routes.h"

namespace reckon::api {

struct ToolCall {
  std::string name;
  std::string arguments;  // As JSON.
};

// One generated token, where the request asked for log-probabilities.
struct TokenOdds {
  std::string text;
  double others = 0;  // The probability that the model gave to tokens that read differently.
};

struct ReplyContent {
  std::string text{};
  std::string thinking{};
  std::vector<ToolCall> tool_calls{};
  std::vector<TokenOdds> tokens{};
  bool was_cut_off = false;  // By the output limit.
  bool has_error = false;
  bool has_stopped = false;      // The model ended it by itself, or at a stop sequence.
  bool has_other_parts = false;  // Than thinking, text and tool calls, such as a refusal or a search by the server.
  std::string stop_sequence{};
  std::string response_id{};  // On the Responses API.
};

// Adds what the bytes say: a whole reply, or whole events of a stream. Of several choices, only the first is read.
void read_content(Api api, std::string_view bytes, bool is_stream, ReplyContent& into);

}  // namespace reckon::api
