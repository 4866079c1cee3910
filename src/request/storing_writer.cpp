#include "request/storing_writer.h"

#include "cache/replay.h"

namespace reckon::request {
namespace {

constexpr size_t kLargestStoredReply = kMiB;

}  // namespace

StoringWriter::StoringWriter(Request& request, CacheLookup& lookup, ReplyWriter& next)
    : request_(request),
      lookup_(lookup),
      next_(next),
      terms_(api::reply_terms_of(*request.body)),
      claim_(request.buffer()) {}

void StoringWriter::begin(ReplyHead head) {
  is_stream_ = head.body == ReplyHead::Body::kStream;
  if (head.status != 200) finish(/*is_whole=*/false);
  next_.begin(std::move(head));
}

net::Task<bool> StoringWriter::write(ReplyEvent& event) {
  if (!has_finished_) read(event);
  return next_.write(event);
}

void StoringWriter::read(const ReplyEvent& event) {
  if (event.failure || bytes_.size() + event.bytes.size() > kLargestStoredReply) return finish(/*is_whole=*/false);
  is_stream_ ? api::read_content(terms_.api, event.bytes, true, content_) : append(bytes_, event.bytes);
  const size_t held = bytes_.size() + content_.text.size() + content_.thinking.size();
  if (held > kLargestStoredReply || !content_.tool_calls.empty() || !claim_.resize(held))
    return finish(/*is_whole=*/false);
  if (event.is_last || event.ends_answer) finish(/*is_whole=*/true);
}

// Where the client has left, the look-up is not finished, and so passes its place to a request that waits for it.
void StoringWriter::finish(bool is_whole) {
  has_finished_ = true;
  if (is_whole && !is_stream_) api::read_content(terms_.api, bytes_, false, content_);
  is_storable_ = is_whole && cache::is_storable(content_);
  const CallRecord& call = request_.decision.call();
  if (is_storable_ && is_stream_)
    bytes_ = cache::as_whole_reply(terms_, call.model, content_, call.usage, content_.response_id);
  if (is_storable_ || !request_.is_cancelled()) lookup_.finish(is_storable_ ? std::move(bytes_) : "");
  bytes_ = {};
  claim_.release();
}

}  // namespace reckon::request
