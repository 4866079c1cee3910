#include "api/reply.h"
#include "cache/replay.h"
#include "request/flows/cache_check.h"
#include "request/flows/cache_lookup.h"
#include "request/flows/flow.h"
#include "request/storing_writer.h"

namespace reckon::request {
namespace {

net::Task<> serve_entry(Request& request, const cache::Entry& entry, ReplyWriter& client) {
  const api::Api api = request.route().api;
  const bool streams = request.body->view().streams;
  request.decision.answer_from_cache(api::read_reply(api, entry.reply).usage);
  ReplyEvent event{.bytes = cache::replay(entry.reply, api::reply_terms_of(*request.body)),
                   .is_last = true,
                   .ends_answer = true,
                   .api = api,
                   .is_stream = streams};
  ReplyHead head{200, {"content-type", streams ? "text/event-stream" : "application/json"}};
  head.headers.add("age", concat(std::max<int64_t>((request.arrival.wall_time - entry.stored) / 1s, 0)));
  head.body = streams ? ReplyHead::Body::kStream : ReplyHead::Body::kWhole;
  if (!streams) head.length = event.bytes.size();
  client.begin(std::move(head));
  co_await client.write(event);
}

}  // namespace

net::Task<> from_cache(Request& request, CallSpec spec, Upstream& upstream, ReplyWriter& client) {
  CacheLookup lookup(request, spec);
  co_await lookup.run();
  if (request.is_cancelled()) co_return;
  request.keeps_body = request.keeps_body || lookup.is_checked();

  if (lookup.is_served()) {
    co_await serve_entry(request, *lookup.entry(), client);
    if (lookup.is_checked()) check_later(request, std::move(spec), lookup.match(), std::nullopt);
    co_return;
  }
  if (!lookup.may_store()) co_return co_await choose_model_flow(request)(request, std::move(spec), upstream, client);

  StoringWriter storing(request, lookup, client);
  co_await choose_model_flow(request)(request, spec, upstream, storing);
  // The model has answered anyway, so checking a candidate that was not served costs only the judge.
  if (lookup.is_checked() && storing.content() != nullptr && !request.background_work)
    check_later(request, std::move(spec), lookup.match(), Sample{*storing.content()});
}

}  // namespace reckon::request
