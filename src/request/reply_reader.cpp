#include "request/reply_reader.h"

#include "base/limits.h"
#include "base/text.h"

namespace reckon::request {
namespace {

constexpr size_t kMostKeptBytes = kMiB;

size_t kept_bytes(const api::ReplyContent& content) {
  size_t bytes = content.text.size() + content.tokens.size() * sizeof(api::TokenOdds);
  for (const api::ToolCall& call : content.tool_calls) bytes += sizeof call + call.name.size() + call.arguments.size();
  return bytes;
}

}  // namespace

void ReplyReader::add(const ReplyEvent& event) {
  if (has_ended_ || is_spoilt_) return;
  event.read_into(content_);
  thinking_.add(std::exchange(content_.thinking, {}));
  has_begun_answer_ = !trim(content_.text).empty() || !content_.tool_calls.empty();
  has_ended_ = event.is_last || event.ends_answer;
  const bool is_in_pieces = !event.is_stream && !event.is_last;
  is_spoilt_ = event.failure || content_.has_error || is_in_pieces || kept_bytes(content_) > kMostKeptBytes;
  if (is_spoilt_) content_ = {};
}

}  // namespace reckon::request
