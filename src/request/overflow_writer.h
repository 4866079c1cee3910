// Reports a prompt that is too long for its model in the words and codes that make coding agents compact their history.
#pragma once

#include "request/reply_writer.h"

namespace reckon::request {

class OverflowWriter final : public ReplyWriter {
 public:
  static bool is_needed(const Request& request);

  OverflowWriter(Request& request, ReplyWriter& next)
      : request_(request), next_(next), streams_(request.body->view().streams) {}

  void begin(ReplyHead head) override;
  net::Task<bool> write(ReplyEvent& event) override;

 private:
  Request& request_;
  ReplyWriter& next_;
  bool streams_;
  std::optional<ReplyHead> refusal_;  // It waits until its body has been read.
};

}  // namespace reckon::request
