#include "request/flows/measured.h"

#include "api/chat/reply_edits.h"
#include "request/flows/compare.h"
#include "request/reply_reader.h"

namespace reckon::request {
namespace {

// Reads a reply on its way to the client, and ends the relaying of a stream whose thinking runs away.
class ReadingWriter final : public ReplyWriter {
 public:
  ReadingWriter(Request& request, bool keeps_answer, bool stops_runaway, ReplyWriter& next)
      : request_(request), keeps_answer_(keeps_answer), stops_runaway_(stops_runaway), next_(next) {}

  void begin(ReplyHead head) override { next_.begin(std::move(head)); }
  net::Task<bool> write(ReplyEvent& event) override {
    if (stops_runaway_ && stream_id.empty()) stream_id = api::stream_id(event.bytes);
    if (keeps_answer_ || !reader.has_begun_answer()) reader.add(event);
    if (!keeps_answer_ && reader.has_begun_answer()) request_.release_body();
    const bool stops =
        stops_runaway_ && reader.is_runaway() && !event.is_last && !event.ends_answer && !reader.was_cut_off();
    const bool is_written = co_await next_.write(event);
    has_stopped = stops && is_written;
    co_return is_written && !stops;
  }

  ReplyReader reader;
  std::string stream_id;
  bool has_stopped = false;

 private:
  Request& request_;
  bool keeps_answer_;
  bool stops_runaway_;
  ReplyWriter& next_;
};

// Templates rewrite a thinking block that is sent back to them, so the answer is asked for without one.
net::Task<Call> ask_after_runaway(Request& request, CallSpec usual, Upstream& upstream, const Call& runaway) {
  const reasoning::LoopRequest& own = *request.reasoning->in_loop();
  own.add_served(runaway.record().output_tokens(), false);
  CallSpec spec = with_switch(std::move(usual), "after_runaway", 0);
  spec.replica = runaway.replica();
  co_return co_await upstream.call(std::move(spec));
}

void note_runaway(Request& request, const Call& answer) {
  request.decision.why = Why::kRunaway;
  request.reasoning->in_loop()->add_extra_tokens(
      cost_of_extra_call(answer.record(), request.reasoning->in_loop()->terms().switch_cost));
}

net::Task<> go_on_after_runaway(Call& answer, const std::string& stream_id, ReplyWriter& client) {
  answer.mark_as_answer();
  if (answer.head().body != ReplyHead::Body::kStream) {
    ReplyEvent last{.is_last = true};
    last.failure = Error{Fault::kUpstream, "the model's thinking kept repeating itself",
                         "asking again without thinking failed", "try again"};
    co_await client.write(last);
    co_return;
  }
  for (bool goes_on = true; goes_on;) {
    ReplyEvent event = co_await answer.next();
    event.bytes = api::as_continuation(event.bytes, stream_id);
    goes_on = co_await client.write(event);
    goes_on = goes_on && !event.is_last;
  }
}

}  // namespace

void measure_answer(Request& request, CallSpec usual, const api::ReplyContent* content, Samples known) {
  const reasoning::LoopRequest& own = *request.reasoning->in_loop();
  const CallRecord& call = request.decision.call();
  const bool served_thinking = request.decision.shadow ? own.terms().thinks_by_default : own.plans_to_think();
  const bool is_as_planned = served_thinking == own.plans_to_think();
  const std::optional<double> tokens = is_as_planned ? call.output_tokens() : std::nullopt;
  own.add_served(tokens,
                 call.outcome == Outcome::kAnswered && tokens < static_cast<double>(request.reasoning->output_limit()));
  if (!own.plan().compares) return;
  if (content == nullptr) {
    request.decision.comparison = "dropped";
    return;
  }
  (served_thinking ? known.with_thinking : known.without_thinking) = sample_of(*content, call, own.plan().had_draft);
  compare_later(request, std::move(usual), std::move(known));
}

net::Task<> answer_and_measure(Request& request, CallSpec usual, Upstream& upstream, ReplyWriter& client,
                               Samples known) {
  CallSpec spec = usual;
  spec.is_relayed = true;
  Call call = co_await upstream.call(std::move(spec));
  // A fallback model has no plan.
  const reasoning::LoopRequest* own = request.reasoning->in_loop();
  if (own == nullptr || !call.has_succeeded()) {
    request.release_body();
    co_return co_await client.relay(call);
  }

  const bool may_close = own->plans_to_think() && !own->terms().fixed && !request.decision.shadow;
  if (may_close && call.head().body == ReplyHead::Body::kWhole) {
    const ReplyEvent* whole = co_await call.read_ahead();
    ReplyReader reader;
    reader.add(*whole);
    if (reader.is_runaway()) {
      Call answer = co_await ask_after_runaway(request, std::move(usual), upstream, call);
      if (answer.has_succeeded()) note_runaway(request, answer);
      Call& better = answer.has_succeeded() ? answer : call;
      co_return co_await client.relay(better);
    }
  }

  const bool stops_runaway = may_close && call.head().body == ReplyHead::Body::kStream &&
                             request.route().api == api::Api::kChat && upstream.transport().can_replace_streams();
  ReadingWriter reading(request, own->plan().compares, stops_runaway, client);
  const bool reads = own->plan().compares || stops_runaway;
  if (!reads) request.release_body();
  ReplyWriter& writer = reads ? reading : client;
  co_await writer.relay(call);
  call.end();
  if (!reading.has_stopped)
    co_return measure_answer(request, std::move(usual), reading.reader.content(), std::move(known));

  call.stop();
  Call answer = co_await ask_after_runaway(request, std::move(usual), upstream, call);
  co_await go_on_after_runaway(answer, reading.stream_id, client);
  note_runaway(request, answer);
}

net::Task<> measured(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client) {
  return answer_and_measure(request, std::move(spec), upstream, client, {});
}

}  // namespace reckon::request
