#include "request/reply_writer.h"

namespace reckon::request {

net::Task<> ReplyWriter::relay(Call& call) {
  call.mark_as_answer();
  begin({call.head().status, std::move(call.head().headers), call.head().body, call.head().length});
  for (bool goes_on = true; goes_on;) {
    ReplyEvent event = co_await call.next();
    goes_on = co_await write(event);
    goes_on = goes_on && !event.is_last;
  }
}

net::Task<> ReplyWriter::answer(Answer answer) {
  begin({answer.status, std::move(answer.headers), ReplyHead::Body::kWhole, answer.body.size()});
  ReplyEvent event{.bytes = std::move(answer.body), .is_last = true};
  co_await write(event);
}

}  // namespace reckon::request
