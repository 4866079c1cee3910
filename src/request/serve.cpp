#include "request/serve.h"

#include "request/client_writer.h"
#include "request/overflow_writer.h"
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
  ReplyWriter* first_writer = &writer;
  std::unique_ptr<ReplyWriter> rewording;
  std::unique_ptr<ReplyWriter> restoring;
  if (OverflowWriter::is_needed(request))
    first_writer = (rewording = std::make_unique<OverflowWriter>(request, *first_writer)).get();
  if (request.restores_masked_values())
    first_writer = (restoring = std::make_unique<RestoringWriter>(request.masked, *first_writer)).get();
  Upstream upstream(request, transport);
  co_await choose(request)(request, std::move(std::get<CallSpec>(prepared)), upstream, *first_writer);
}

net::Task<> serve_refusal(Request& request, net::Downstream& client, const Error& error) {
  identify(request);  // For the record only.
  ClientWriter writer(request, client);
  Answer answer = request.refuse(error);
  co_await writer.answer(std::move(answer));
}

}  // namespace reckon::request
