// The client's side of a request. A filter, such as the one that restores masked values, is a ReplyWriter in front
// of another.
#pragma once

#include "request/call.h"

namespace reckon::request {

class ReplyWriter {
 public:
  virtual ~ReplyWriter() = default;

  // A reply is begin() and then write() until an event is the last. Writing may change the event, and gives false
  // once no more can be written, as when the client has gone.
  virtual void begin(ReplyHead head) = 0;
  virtual net::Task<bool> write(ReplyEvent& event) = 0;

  net::Task<> relay(Call& call);  // The call's reply, to its end.
  net::Task<> answer(Answer answer);
};

}  // namespace reckon::request
