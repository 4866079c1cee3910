// The last ReplyWriter: it adds Reckon's headers, and writes to the client's connection or to Envoy.
#pragma once

#include "net/request.h"
#include "request/reply_writer.h"

namespace reckon::request {

class ClientWriter final : public ReplyWriter {
 public:
  ClientWriter(Request& request, net::Downstream& client) : request_(request), client_(client) {}

  void begin(ReplyHead head) override;
  // A stream that has broken off ends with the API's error event. Any other reply is left without its end.
  net::Task<bool> write(ReplyEvent& event) override;

 private:
  void add_own_headers(net::HeaderBlock& headers) const;

  Request& request_;
  net::Downstream& client_;
  bool is_stream_ = false;
};

}  // namespace reckon::request
