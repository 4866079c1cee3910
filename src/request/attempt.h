// One try at one replica. It holds the connection, the load on the replica and the reply's share of the buffer, and
// gives all three back when the reply ends or it is destroyed, whichever comes first.
#pragma once

#include "api/chat/resumable_stream.h"
#include "api/disaggregation.h"
#include "api/reply.h"
#include "request/call_spec.h"
#include "request/reply_event.h"
#include "request/request.h"
#include "request/transport.h"

namespace reckon::request {

// These two say whether another replica might do better. A full queue says nothing of a replica's health.
inline bool is_replicas_failure(int status) { return status == 500 || status == 502 || status == 504; }
inline bool is_busy(int status) { return status == 503 || status == 529; }  // The second is Anthropic's.

class Attempt final : public ReplySource {
 public:
  struct Terms {
    std::shared_ptr<const Snapshot> snapshot;
    size_t call;  // Which of the decision's calls it belongs to.
    api::Api api;
    bool hides_usage;  // Reckon asked for the stream's usage, and the client did not.
    bool needs_whole_reply;
    bool is_background;
    bool is_prefill;
    bool hides_tickets;
    api::EarlierOutput earlier;           // Of the stream that it continues.
    std::optional<api::Ticket> ticket{};  // With which it fetches the prompt's blocks.
    std::stop_token stop{};               // Ends it, through no fault of the replica.
  };

  Attempt(Request& request, Terms terms, std::unique_ptr<schedule::Lease> lease,
          std::unique_ptr<Connection> connection);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt() override;

  // Sends the request, and reads the reply's head.
  net::Task<> send(const Outbound& outbound);
  [[nodiscard]] const ProxyReport& proxy_report() const { return proxy_; }
  // A proxy went on to another replica, so the load is there, and the first has failed.
  void move_load(std::unique_ptr<schedule::Lease> lease);

  // After send(), reads as far as it takes to know whether the reply can be used, and gives its head. Unless a proxy
  // wants the head first, `first` gets the first event. If the attempt has failed, the reply is Reckon's own error.
  net::Task<ReplyHead> open(std::optional<ReplyEvent>& first);
  // Why it failed before any of the reply could be used.
  [[nodiscard]] std::optional<net::CallProblem::Kind> failure() const { return failure_; }
  [[nodiscard]] bool was_stopped() const { return terms_.stop.stop_requested(); }
  [[nodiscard]] bool has_ticket() const { return terms_.ticket.has_value(); }

  // Nothing is read ahead, so a slow client slows its own replica connection.
  net::Task<ReplyEvent> next() override { return stream_ ? next_of_stream() : next_of_body(); }

 private:
  using Problem = std::optional<net::CallProblem>;

  [[nodiscard]] CallRecord& record() const { return request_.decision.calls[terms_.call]; }
  [[nodiscard]] const config::Config& config() const { return terms_.snapshot->config; }
  [[nodiscard]] Instant idle_deadline() const { return request_.executor.now() + config().timeouts.stream_idle; }
  [[nodiscard]] bool can_hold(size_t bytes);
  [[nodiscard]] bool began_with_error() const { return stream_ && stream_->error() && !stream_->has_output(); }

  ReplyHead fail_at_start(std::optional<ReplyEvent>& first);
  net::Task<ReplyEvent> next_of_stream();
  net::Task<ReplyEvent> next_of_body();
  void report_progress();
  void take_facts(const api::ReplyFacts& facts);
  void end(const Problem& problem);

  Request& request_;
  Terms terms_;
  std::unique_ptr<schedule::Lease> lease_;
  std::unique_ptr<Connection> connection_;
  std::stop_callback<std::function<void()>> on_cancel_;
  std::stop_callback<std::function<void()>> on_stop_;
  ByteClaim claim_;
  ProxyReport proxy_;
  Problem problem_;  // The one that ended it.
  std::optional<net::CallProblem::Kind> failure_;
  int status_ = 0;
  std::optional<api::StreamReader> stream_;
  std::unique_ptr<api::ReplyEnds> ends_;  // Of a body that comes in pieces.
  bool is_open_ = false;                  // The reply is in use, so no other can replace it.
  bool has_ended_ = false;
  bool has_first_token_ = false;
  size_t reported_events_ = 0;
};

}  // namespace reckon::request
