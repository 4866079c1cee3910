// A filter that puts masked values back into a reply.
#pragma once

#include "api/restore.h"
#include "request/reply_writer.h"

namespace reckon::request {

class RestoringWriter final : public ReplyWriter {
 public:
  RestoringWriter(std::shared_ptr<const api::MaskedValues> masked, ReplyWriter& next)
      : masked_(std::move(masked)), next_(next) {}

  void begin(ReplyHead head) override;
  // A successful reply that is not a stream must come as one event. The Upstream sees to that.
  net::Task<bool> write(ReplyEvent& event) override;

 private:
  std::shared_ptr<const api::MaskedValues> masked_;
  ReplyWriter& next_;
  std::optional<ReplyHead> held_head_;  // Of a whole reply, whose length will change.
  std::optional<api::StreamRestorer> stream_;
  bool restores_body_ = false;
};

}  // namespace reckon::request
