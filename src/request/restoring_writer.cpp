#include "request/restoring_writer.h"

namespace reckon::request {

void RestoringWriter::begin(ReplyHead head) {
  const bool is_stream = head.body == ReplyHead::Body::kStream;
  if (is_stream) stream_.emplace(masked_);
  restores_body_ = !is_stream && head.status < 300;
  if (restores_body_ && head.body == ReplyHead::Body::kWhole) {
    held_head_ = std::move(head);
  } else {
    next_.begin(std::move(head));
  }
}

net::Task<bool> RestoringWriter::write(ReplyEvent& event) {
  if (stream_) {
    const std::string events = std::exchange(event.bytes, {});
    stream_->pass(events, event.bytes);
    if (event.ends_answer || event.is_last) {
      stream_->finish(event.bytes);
      stream_.reset();
    }
  }
  if (restores_body_) event.bytes = api::restore_reply(*masked_, std::move(event.bytes));
  if (held_head_) {
    held_head_->length = event.bytes.size();
    next_.begin(*std::exchange(held_head_, std::nullopt));
  }
  return next_.write(event);
}

}  // namespace reckon::request
