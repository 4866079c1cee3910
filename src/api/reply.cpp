#include "api/reply.h"

#include "api/usage.h"
#include "base/limits.h"

namespace reckon::api {
namespace {

using json::Value;

// Scanning megabytes of embeddings for one small object would hold up the thread's other requests.
constexpr size_t kLargestScannedReply = 128 * kKiB;
constexpr size_t kReplyEnd = 4 * kKiB;

// The flat object or plain string that follows a key in a fragment of JSON.
std::string_view value_after(std::string_view text, size_t key) {
  const size_t begin = text.find_first_of("{\"", text.find(':', key));
  if (begin == std::string_view::npos) return {};
  size_t depth = 0;
  for (size_t at = begin; at < text.size(); ++at) {
    depth += text[at] == '{' ? 1 : 0;
    if (text[begin] == '"' ? at > begin && text[at] == '"' : text[at] == '}' && --depth == 0)
      return text.substr(begin, at + 1 - begin);
  }
  return {};
}

// SGLang's /generate answers a batch with a list.
Usage sum_of_usage(Value replies) {
  Usage sum;
  for (const Value reply : replies.items()) {
    Usage one;
    read_reported_usage(reply, one);
    if (one.input) sum.input = sum.input.value_or(0) + *one.input;
    if (one.output) sum.output = sum.output.value_or(0) + *one.output;
  }
  return sum;
}

}  // namespace

ReplyFacts read_reply(Api api, std::string_view body) {
  if (body.size() > kLargestScannedReply) {
    ReplyEnds ends;
    ends.add(body);
    return ends.read(api);
  }
  ReplyFacts facts;
  if (const auto reply = json::Document::parse(body)) {
    facts.usage = sum_of_usage(reply->root());
    read_reported_usage(reply->root(), facts.usage);
    if (api == Api::kResponses) facts.response_id = reply->root()["id"].string();
  }
  return facts;
}

void ReplyEnds::add(std::string_view bytes) {
  start_ += bytes.substr(0, kReplyEnd - start_.size());
  end_ += bytes.substr(bytes.size() - std::min(bytes.size(), kReplyEnd));
  end_.erase(0, end_.size() - std::min(end_.size(), kReplyEnd));
}

ReplyFacts ReplyEnds::read(Api api) const {
  ReplyFacts facts;
  if (const auto usage = json::Document::parse(value_after(end_, end_.rfind("\"usage\":"))))
    read_usage(usage->root(), facts.usage);
  const auto id = json::Document::parse(value_after(start_, start_.find("\"id\":")));
  if (id && api == Api::kResponses) facts.response_id = id->root().string();
  return facts;
}

void StreamReader::pass(std::string_view bytes, std::string& out) {
  framer_.add(bytes);
  while (const auto frame = framer_.next()) {
    if (!frame->completes_previous) showed_last_ = read_event(frame->bytes);
    if (showed_last_) out += frame->bytes;
  }
}

bool StreamReader::finish(bool orderly, std::string& out) {
  // A last event may lack its blank line. Half of one is dropped.
  const std::string_view rest = framer_.unfinished();
  if (progress_.has_ended || (orderly && read_event(rest) && progress_.has_ended)) out += rest;
  // Some servers never send [DONE], and routes of unknown form have no last event to look for.
  return progress_.has_ended || (orderly && (progress_.choices_finished || &format_ == &kUnknownFormat));
}

// Returns whether the client gets the event.
bool StreamReader::read_event(std::string_view event) {
  std::string joined;
  const auto data = event_data(event, joined);
  if (!data) return true;
  ++events_;
  if (data->starts_with("[DONE]")) return progress_.has_ended = true;
  const auto document = json::Document::parse(*data);
  if (!document) return has_output_ = true;
  const Value root = document->root();
  const Value type = root["type"];
  if (!error_) error_ = read_stream_error(root);
  progress_.has_ended = progress_.has_ended || error_;
  has_output_ = has_output_ || (!error_ && !type.equals("response.created") && !type.equals("response.in_progress"));
  format_.follow_event(root, progress_);
  return !hide_usage_ || !progress_.is_only_usage || error_;
}

}  // namespace reckon::api
