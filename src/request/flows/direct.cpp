#include "request/flows/flow.h"

namespace reckon::request {

net::Task<> direct(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client) {
  spec.is_relayed = true;
  Call call = co_await upstream.call(std::move(spec));
  request.release_body();
  co_await client.relay(call);
}

}  // namespace reckon::request
