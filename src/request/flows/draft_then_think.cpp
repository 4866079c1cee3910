#include "api/chat/reply_edits.h"
#include "request/flows/measured.h"
#include "request/reply_reader.h"

namespace reckon::request {

net::Task<> draft_then_think(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client) {
  CallSpec quick = with_switch(spec, "draft", 0);
  bool has_own_logprobs = false;
  Call draft = co_await call_for_sample(request, std::move(quick), upstream, /*is_draft=*/true, has_own_logprobs);
  // After a whole wait for room in vain, a second call would only wait again.
  const bool has_waited = request.executor.now() - request.arrived >= request.config().scheduling.queue_wait;
  if (draft.record().attempts == 0 && has_waited && spec.plan.model().fallback.empty())
    co_return co_await client.relay(draft);
  ReplyEvent* reply = co_await draft.read_ahead();
  if (request.is_cancelled()) co_return;
  ReplyReader reader;
  if (draft.has_succeeded() && reply->is_last) reader.add(*reply);

  if (request.reasoning->accepts_draft(reader.content(), spec.plan.model().family, request.decision)) {
    if (has_own_logprobs) reply->bytes = api::without_logprobs(reply->bytes, reply->is_stream);
    if (!reply->is_stream) draft.head().length = reply->bytes.size();
    co_await client.relay(draft);
    co_return measure_answer(request, std::move(spec), reader.content(), {});
  }

  draft.stop();
  const reasoning::LoopRequest& own = *request.reasoning->in_loop();
  own.add_extra_tokens(cost_of_extra_call(draft.record(), own.terms().switch_cost));
  Samples known;
  if (reader.content() != nullptr)
    known.without_thinking = sample_of(*reader.content(), draft.record(), /*is_draft=*/true);
  if (draft.has_succeeded()) spec.replica = draft.replica();
  co_await answer_and_measure(request, std::move(spec), upstream, client, std::move(known));
}

}  // namespace reckon::request
