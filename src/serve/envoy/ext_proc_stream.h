// One HTTP request as Envoy shows it, phase by phase. It is both the client and the attempt that Envoy carries.
//
// In full duplex, Envoy sends a body without waiting, and takes back any chunks. In the other modes it waits for an
// answer to each message, so the head of a reply must be answered before its body is seen.
#pragma once

#include "net/grpc.h"
#include "net/request.h"
#include "request/transport.h"
#include "serve/envoy/wire.pb.h"

namespace reckon::serve::envoy {

class ExtProcStream final : public net::Downstream, public net::Reply {
 public:
  // `first` has the request's head.
  ExtProcStream(net::GrpcCall& call, const wire::FromEnvoy& first, const config::Config& config);

  [[nodiscard]] bool shows_reply_body() const { return response_mode_ != wire::NONE; }

  [[nodiscard]] const net::Head& head() const override { return request_; }
  net::Task<Result<std::string>> read_body(ByteClaim& claim) override;
  void watch(std::function<void()> on_leave) override { call_.watch(std::move(on_leave)); }
  void stop_watching() override { call_.watch(nullptr); }
  void begin(int status, const net::HeaderBlock& headers, std::optional<size_t> length) override;
  net::Task<bool> send(std::string_view bytes, bool last) override;

  // Has Envoy send the request, and reads the head of the reply. kUnreachable means that Envoy got none.
  net::Task<std::optional<net::CallProblem>> carry(const request::Outbound& outbound, request::ProxyReport& report);
  [[nodiscard]] const net::Head& reply_head() const override { return response_; }
  net::Task<std::optional<net::CallProblem>> read_some(std::string& body, Instant deadline) override;
  [[nodiscard]] bool is_done() const override { return has_whole_response_ || hides_body_; }

  // After the request has been served: lets through what is left of a reply that Envoy passes on itself.
  net::Task<> finish();

 private:
  // What Envoy waits to have answered.
  enum class Owed : uint8_t { kNothing, kRequestHead, kRequestBody, kResponseHead, kResponseChunk };

  [[nodiscard]] bool is_duplex() const { return response_mode_ == wire::FULL_DUPLEX; }
  net::Task<bool> receive(wire::FromEnvoy& message, Instant deadline);
  void tell(const wire::ToEnvoy& message) { call_.send(message.SerializeAsString()); }
  void send_request(const request::Outbound& outbound, bool mimics_vsr);
  void send_chunks(bool of_request, std::string_view bytes, bool last);
  void answer_chunk(std::string_view bytes);

  net::GrpcCall& call_;
  const config::Config& config_;
  wire::BodyMode request_mode_;
  wire::BodyMode response_mode_;
  Owed owed_ = Owed::kRequestHead;
  bool owes_trailers_ = false;

  net::Head request_;
  bool request_has_body_;
  net::Head response_;
  bool response_has_body_ = false;
  bool has_whole_response_ = false;
  bool hides_body_ = false;  // Of an error, which may yet be replaced, and so cannot have its head answered.

  std::optional<wire::ToEnvoy> own_reply_;  // Gathered whole, where Envoy takes no stream from us.
  bool passes_rest_ = false;
  bool is_answered_ = false;
};

// For a reply to a request that Envoy or an earlier filter refused before Reckon saw it.
net::Task<> let_reply_pass(net::GrpcCall& call, wire::FromEnvoy message, const config::Config& config);

}  // namespace reckon::serve::envoy
