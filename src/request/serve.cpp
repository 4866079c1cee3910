#include "request/serve.h"

#include "request/client_writer.h"
#include "request/prepare.h"
#include "request/restoring_writer.h"
#include "request/steps/admit.h"

namespace reckon::request {
namespace {

// prepare() has the client report its leaving to the request, which must not go on after the request has gone.
struct StopWatching {
  net::Downstream& client;
  ~StopWatching() { client.stop_watching(); }
};

}  // namespace

net::Task<> serve(Request& request, net::Downstream& client, Transport& transport, Flow (*choose)(const Request&)) {
  const StopWatching at_end{client};
  Prepared prepared = co_await prepare(request, client);
  if (request.is_cancelled()) co_return;

  ClientWriter writer(request, client);
  if (auto* answer = std::get_if<Answer>(&prepared)) {
    request.release_body();
    co_return co_await writer.answer(std::move(*answer));
  }
  std::unique_ptr<ReplyWriter> filter;
  if (request.restores_masked_values()) filter = std::make_unique<RestoringWriter>(request.masked, writer);
  ReplyWriter& first_writer = filter ? *filter : writer;
  Upstream upstream(request, transport);
  co_await choose(request)(request, std::move(std::get<CallSpec>(prepared)), upstream, first_writer);
}

net::Task<> serve_refusal(Request& request, net::Downstream& client, const Error& error) {
  identify(request);  // For the record only.
  ClientWriter writer(request, client);
  Answer answer = request.refuse(error);
  co_await writer.answer(std::move(answer));
}

}  // namespace reckon::request
