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
  std::string text;
  std::string thinking;
  std::vector<ToolCall> tool_calls;
  std::vector<TokenOdds> tokens;
  bool was_cut_off = false;  // By the output limit.
  bool has_error = false;
};

// Adds what the bytes say: a whole reply, or whole events of a stream. Of several choices, only the first is read.
void read_content(Api api, std::string_view bytes, bool is_stream, ReplyContent& into);

}  // namespace reckon::api
