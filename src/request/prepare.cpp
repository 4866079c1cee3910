#include "request/prepare.h"

#include "request/steps/admit.h"
#include "request/steps/choose.h"
#include "request/steps/content_check.h"
#include "request/steps/feedback.h"
#include "request/steps/read.h"
#include "request/steps/select_tools.h"

namespace reckon::request {

net::Task<Prepared> prepare(Request& request, net::Downstream& client) {
  std::optional<Answer> refusal = identify(request);
  if (!refusal) refusal = open_quota(request);
  if (refusal) {
    co_await discard_body(request, client);
    co_return std::move(*refusal);
  }

  Result<std::string> bytes = co_await receive_body(request, client);
  if (!bytes) co_return request.refuse(bytes.error());
  if (request.route().api == api::Api::kFeedback) co_return take_feedback(request, *bytes);

  // These steps take time in proportion to the body, so a large one takes them off the network thread.
  const std::unique_ptr<Wakeup> wakeup = request.executor.new_wakeup();
  ContentCheck content(request, *wakeup);
  const std::function<void()> read = [&] {
    refusal = parse_body(request, std::move(*bytes));
    if (!refusal) refusal = charge_quota(request);
    if (!refusal) read_conversation(request);
    if (!refusal) refusal = content.start();
  };
  if (is_slow_to_read(request, bytes->size())) {
    co_await request.executor.offload(read);
  } else {
    read();
  }

  if (!refusal) refusal = co_await content.match_rule();
  if (!refusal) refusal = co_await content.edit_body();
  if (refusal) co_return std::move(*refusal);
  if (request.route().api == api::Api::kModels) co_return list_models(request);
  if (wants_tool_selection(request)) co_await select_tools(request);

  Result<CallSpec> spec = choose_model(request, request.snapshot);
  if (!spec) co_return request.refuse(spec.error());
  co_await decide_reasoning(request, *spec, *wakeup);
  co_return std::move(*spec);
}

}  // namespace reckon::request
