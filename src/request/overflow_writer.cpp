#include "request/overflow_writer.h"

#include "api/errors.h"
#include "api/replica_error.h"
#include "api/translate/reply_builder.h"

namespace reckon::request {

bool OverflowWriter::is_needed(const Request& request) {
  return request.route().api == api::Api::kMessages || request.route().api == api::Api::kResponses;
}

void OverflowWriter::begin(ReplyHead head) {
  if (head.status != 400 || head.body != ReplyHead::Body::kWhole) return next_.begin(std::move(head));
  refusal_ = std::move(head);
}

net::Task<bool> OverflowWriter::write(ReplyEvent& event) {
  if (!refusal_) return next_.write(event);
  ReplyHead head = *std::exchange(refusal_, std::nullopt);
  const api::Api api = request_.route().api;
  const Error error = api::read_replica_error(head.status, event.bytes);
  if (error.fault == Fault::kContextOverflow) event.bytes = api::error_body(api, error);
  // Codex takes the code only from a stream's last event, which is where OpenAI puts it.
  if (error.fault == Fault::kContextOverflow && api == api::Api::kResponses && streams_) {
    const auto stream = api::ReplyBuilder::make({.api = api, .streams = true});
    stream->begin(request_.decision.model);
    stream->fail(error);
    event.bytes = stream->take_output();
    head = {200, {"content-type", "text/event-stream"}};
  }
  head.length = event.bytes.size();
  next_.begin(std::move(head));
  request_.decision.status = 400;  // It is recorded as the refusal that it is.
  return next_.write(event);
}

}  // namespace reckon::request
