#include "request/flows/search_tools.h"

#include "api/replaceable_stream.h"
#include "request/steps/select_tools.h"

namespace reckon::request {
namespace {

// A long tool call is held until it ends, and a client would take the silence for a dead connection.
constexpr Duration kBetweenKeepAlives = 5s;

// The second search gets the whole list, which has no search tool.
std::optional<std::string> query_in(const Request& request, const api::ReplyContent& reply) {
  return request.tools->is_trimmed() && !request.is_cancelled() ? tools::search_query(reply) : std::nullopt;
}

net::Task<Call> ask_with_more_tools(Request& request, CallSpec& spec, Upstream& upstream, Call& searching,
                                    std::string query) {
  searching.stop();
  spec.replica = searching.replica();
  spec.purpose = "after_tool_search";
  co_await add_searched_tools(request, spec, std::move(query));
  co_return co_await upstream.call_as_it_is(spec);
}

class SearchingStream final : public ReplySource {
 public:
  SearchingStream(Request& request, CallSpec spec, Upstream& upstream, Call first)
      : request_(request),
        spec_(std::move(spec)),
        upstream_(upstream),
        call_(std::move(first)),
        // A client goes on from a stored response by the id of the reply that it ended with.
        stream_(request.route().api, /*keeps_id=*/request.body->root()["store"].is_false()),
        claim_(request.buffer()),
        last_sent_(request.executor.now()) {}

  net::Task<ReplyEvent> next() override {
    for (;;) {
      ReplyEvent event = co_await call_.next();
      event.bytes = std::exchange(unsent_, {}) + stream_.pass(event.bytes);
      const bool has_ended = event.is_last || event.ends_answer;
      std::optional<std::string> query = has_ended ? query_in(request_, stream_.content()) : std::nullopt;
      if (query) {
        unsent_ = std::move(event.bytes);
        while (!event.is_last) event = co_await call_.next();
        stream_.begin_next_reply();
        call_ = co_await ask_with_more_tools(request_, spec_, upstream_, call_, std::move(*query));
        if (call_.head().body == ReplyHead::Body::kStream) continue;
        co_return failed();
      }
      const size_t held = stream_.held_bytes();
      if (has_ended || held > request_.config().limits.reply_buffer || !claim_.resize(held))
        event.bytes += stream_.release();
      const Instant now = request_.executor.now();
      if (event.bytes.empty() && now > last_sent_ + kBetweenKeepAlives) event.bytes = ":\n\n";
      if (event.bytes.empty() && !has_ended) continue;
      last_sent_ = now;
      co_return event;
    }
  }

 private:
  ReplyEvent failed() {
    ReplyEvent last{.bytes = std::move(unsent_), .is_last = true, .api = request_.route().api, .is_stream = true};
    last.failure = Error{Fault::kUpstream, "the model asked for more tools",
                         concat("asking again with them gave status ", call_.head().status), "try again"};
    return last;
  }

  Request& request_;
  CallSpec spec_;
  Upstream& upstream_;
  Call call_;
  api::ReplaceableStream stream_;
  ByteClaim claim_;
  std::string unsent_;
  Instant last_sent_;
};

}  // namespace

bool may_search_tools(const Request& request, const CallSpec& spec) {
  return request.tools && request.tools->is_trimmed() && !spec.is_background;
}

net::Task<Call> search_tools(Request& request, CallSpec spec, Upstream& upstream) {
  request.keeps_body = true;
  spec.is_relayed = spec.is_relayed && upstream.transport().can_replace_streams();
  Call call = co_await upstream.call_as_it_is(spec);
  if (spec.is_relayed && call.head().body == ReplyHead::Body::kStream) {
    const size_t index = call.index();
    const std::optional<ReplicaId> replica = call.replica();
    ReplyHead head = std::move(call.head());
    co_return Call(request, index, std::move(head), std::nullopt,
                   std::make_unique<SearchingStream>(request, std::move(spec), upstream, std::move(call)), replica);
  }
  while (call.has_succeeded()) {
    const ReplyEvent* whole = co_await call.read_ahead();
    api::ReplyContent content;
    if (whole->is_last) whole->read_into(content);
    std::optional<std::string> query = query_in(request, content);
    if (!query) break;
    call = co_await ask_with_more_tools(request, spec, upstream, call, std::move(*query));
  }
  co_return call;
}

}  // namespace reckon::request
