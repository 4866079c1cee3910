// A call whose reply has begun. Until that reply ends or the Call is destroyed, it holds its load on the replica.
// Destroying it early closes the connection, which makes the replica stop.
#pragma once

#include "request/attempt.h"

namespace reckon::request {

class Call {
 public:
  // `source` may be null if `first` is the whole reply.
  Call(Request& request, size_t index, ReplyHead head, std::optional<ReplyEvent> first,
       std::unique_ptr<ReplySource> source, std::optional<ReplicaId> replica)
      : request_(&request),
        index_(index),
        head_(std::move(head)),
        first_(std::move(first)),
        source_(std::move(source)),
        replica_(replica) {}

  // If no replica gave a reply, this is Reckon's own error, in the shape of the client's API.
  [[nodiscard]] ReplyHead& head() { return head_; }
  [[nodiscard]] bool has_succeeded() const { return head_.status < 300; }
  [[nodiscard]] std::optional<ReplicaId> replica() const { return replica_; }
  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] const CallRecord& record() const { return request_->decision.calls[index_]; }

  // Not to be called again after the last event.
  net::Task<ReplyEvent> next() { return first_ ? take_first() : source_->next(); }

  // Reads the rest of the reply into one event, for a flow that must see it before the client does. next() then gives
  // that event. It is not the last if the reply passes limits.reply_buffer, or the buffer is full.
  net::Task<ReplyEvent*> read_ahead();

  // Both close the connection if the reply has not ended, and complete the call's record. The second records that it
  // was Reckon, and not the client, that had no more use for the reply.
  void end();
  void stop();

  // The request's headers, audit record and quota then go by this call. ReplyWriter::relay() calls it.
  void mark_as_answer() { request_->decision.answer_with(index_); }

 private:
  net::Task<ReplyEvent> take_first();

  Request* request_;
  size_t index_;
  ReplyHead head_;
  std::optional<ReplyEvent> first_;
  std::unique_ptr<ReplySource> source_;
  std::optional<ReplicaId> replica_;
  std::unique_ptr<ByteClaim> claim_;  // For what was read ahead.
};

}  // namespace reckon::request
