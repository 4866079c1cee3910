#include "request/translating_connection.h"

#include "api/errors.h"
#include "api/replica_error.h"

namespace reckon::request {

using Problem = std::optional<net::CallProblem>;

TranslatingConnection::TranslatingConnection(std::unique_ptr<Connection> inner, const api::Route& sent,
                                             const api::ReplyTerms& terms, ByteBudget& buffer)
    : inner_(std::move(inner)),
      client_api_(terms.api),
      client_streams_(terms.streams),
      estimated_count_(sent.runs_no_model() ? std::optional(terms.prompt_tokens) : std::nullopt),
      translator_(sent.api, terms),
      claim_(buffer) {}

net::Task<Problem> TranslatingConnection::start(const Outbound& outbound) {
  most_held_ = outbound.snapshot.config.limits.reply_buffer;
  Problem problem = co_await inner_->start(outbound);
  if (problem) co_return problem;
  head_ = inner_->reply_head();
  is_stream_ =
      client_streams_ && head_.status == 200 && lower(head_.get("content-type")).starts_with("text/event-stream");
  // Only some servers have a route that counts the tokens of messages.
  if (estimated_count_ && std::ranges::count(std::array{400, 404, 405, 422, 501}, head_.status) > 0) head_.status = 200;
  head_.content_length.reset();
  std::erase_if(head_.headers,
                [](const net::Header& header) { return same_ignoring_case(header.name, "content-type"); });
  head_.headers.push_back(
      {"content-type", head_.status == 200 && client_streams_ ? "text/event-stream" : "application/json"});
  co_return std::nullopt;
}

Problem TranslatingConnection::hold(size_t bytes) {
  constexpr size_t kUnclaimedBytes = 16 * kKiB;  // So that a full buffer does not break ordinary replies.
  if (bytes > most_held_) return net::CallProblem{net::CallProblem::Kind::kTooLarge};
  if (!claim_.resize(bytes > kUnclaimedBytes ? bytes : 0)) return net::CallProblem{net::CallProblem::Kind::kNoMemory};
  return std::nullopt;
}

net::Task<Problem> TranslatingConnection::read_some(std::string& body, Instant deadline) {
  std::string bytes;
  Problem problem = co_await inner_->read_some(is_stream_ ? bytes : whole_, deadline);
  if (is_stream_) {
    problem = pass_stream(bytes, std::move(problem));
    body += translator_.reply().take_output();
    co_return problem;
  }
  if (!problem) problem = hold(whole_.size());
  if (problem || !inner_->is_done()) co_return problem;
  const std::optional<std::string> translated = translate_whole();
  if (!translated)
    co_return net::CallProblem{net::CallProblem::Kind::kBroken, "its reply is unfinished, or of another API"};
  body += *translated;
  is_done_ = true;
  co_return std::nullopt;
}

// A stream that breaks before it has begun is left to be retried. After that, it ends as the client's API has it.
Problem TranslatingConnection::pass_stream(std::string_view bytes, Problem problem) {
  translator_.read_stream(bytes);
  if (!problem) problem = hold(translator_.held_bytes());
  is_done_ = !problem && inner_->is_done();
  if (is_done_) translator_.end_stream();
  api::ReplyBuilder& reply = translator_.reply();
  const bool has_broken = problem ? problem->kind == net::CallProblem::Kind::kBroken : is_done_;
  if (has_broken && reply.has_begun() && !reply.has_ended())
    reply.fail({Fault::kUpstream, "the replica failed before its answer was complete", "", "try again"});
  return problem;
}

std::optional<std::string> TranslatingConnection::translate_whole() {
  if (head_.status != 200) return api::error_body(client_api_, api::read_replica_error(head_.status, whole_));
  if (estimated_count_) {
    const auto reply = json::Document::parse(whole_, {.values = SIZE_MAX});
    const std::optional<int64_t> count = reply ? reply->root()["count"].integer() : std::nullopt;
    return concat(R"({"input_tokens":)", count.value_or(std::max<size_t>(*estimated_count_, 1)), "}");
  }
  return translator_.read_whole(whole_) ? std::optional(translator_.reply().take_output()) : std::nullopt;
}

}  // namespace reckon::request
