// A filter that gives a reply to the response cache on its way to the client. It comes before masked values are
// restored, so those are never stored.
#pragma once

#include "api/translate/reply_builder.h"
#include "request/flows/cache_lookup.h"
#include "request/reply_writer.h"

namespace reckon::request {

class StoringWriter final : public ReplyWriter {
 public:
  StoringWriter(Request& request, CacheLookup& lookup, ReplyWriter& next);

  void begin(ReplyHead head) override;
  // The reply is stored before its last bytes are written, so that a repeat straight after it hits.
  net::Task<bool> write(ReplyEvent& event) override;

  // Null unless the reply was fit to be stored.
  [[nodiscard]] const api::ReplyContent* content() const { return is_storable_ ? &content_ : nullptr; }

 private:
  void read(const ReplyEvent& event);
  void finish(bool is_whole);

  Request& request_;
  CacheLookup& lookup_;
  ReplyWriter& next_;
  api::ReplyTerms terms_;
  ByteClaim claim_;
  bool is_stream_ = false;
  bool has_finished_ = false;
  bool is_storable_ = false;
  std::string bytes_;  // Of a reply that is not a stream.
  api::ReplyContent content_;
};

}  // namespace reckon::request
