#include "request/call.h"

namespace reckon::request {

net::Task<ReplyEvent> Call::take_first() { co_return *std::exchange(first_, std::nullopt); }

void Call::end() {
  source_.reset();
  first_.reset();
  claim_.reset();
}

void Call::stop() {
  end();
  Outcome& outcome = request_->decision.calls[index_].outcome;
  if (outcome == Outcome::kClientLeft) outcome = Outcome::kStopped;
}

net::Task<ReplyEvent*> Call::read_ahead() {
  if (!first_) first_ = co_await source_->next();
  if (!claim_) claim_ = std::make_unique<ByteClaim>(request_->buffer());
  while (!first_->is_last && first_->bytes.size() < request_->config().limits.reply_buffer &&
         claim_->resize(first_->bytes.size())) {
    ReplyEvent more = co_await source_->next();
    more.bytes = std::move(first_->bytes.append(more.bytes));
    more.events_so_far = std::max(more.events_so_far, first_->events_so_far);
    first_ = std::move(more);
  }
  co_return &*first_;
}

}  // namespace reckon::request
