// A connection to a replica that speaks another API than the client. All that reads the reply sees the client's API.
#pragma once

#include "api/translate/reply_translator.h"
#include "base/budget.h"
#include "request/transport.h"

namespace reckon::request {

class TranslatingConnection final : public Connection {
 public:
  // `sent` is the route that the replica is asked on.
  TranslatingConnection(std::unique_ptr<Connection> inner, const api::Route& sent, const api::ReplyTerms& terms,
                        ByteBudget& buffer);

  net::Task<std::optional<net::CallProblem>> start(const Outbound& outbound) override;
  void cancel() override { inner_->cancel(); }

  [[nodiscard]] const net::Head& reply_head() const override { return head_; }
  net::Task<std::optional<net::CallProblem>> read_some(std::string& body, Instant deadline) override;
  [[nodiscard]] size_t events_received() const override { return translator_.events(); }
  [[nodiscard]] bool is_done() const override { return is_done_; }

 private:
  std::optional<net::CallProblem> hold(size_t bytes);
  std::optional<net::CallProblem> pass_stream(std::string_view bytes, std::optional<net::CallProblem> problem);
  std::optional<std::string> translate_whole();

  std::unique_ptr<Connection> inner_;
  api::Api client_api_;
  bool client_streams_;
  std::optional<size_t> estimated_count_;  // Set if the client asked only for a count of tokens.
  api::ReplyTranslator translator_;
  ByteClaim claim_;
  size_t most_held_ = 0;
  net::Head head_;
  bool is_stream_ = false;
  std::string whole_;
  bool is_done_ = false;
};

}  // namespace reckon::request
