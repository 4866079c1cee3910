// The server's side of gRPC, on nghttp2. It runs on the connection's own loop, so a call needs no lock.
#pragma once

#include <deque>

#include "net/request.h"

namespace reckon::net {

enum class GrpcStatus : uint8_t {
  kOk = 0,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kResourceExhausted = 8,
  kUnimplemented = 12,
  kInternal = 13,
};

class GrpcConnection;

// One call, with a stream of messages each way. A large one counts against the budget while it arrives.
class GrpcCall {
 public:
  GrpcCall(GrpcConnection& connection, int32_t id);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_cancelled() const { return is_closed_; }

  // Nothing once the peer has sent its last, or at the deadline.
  Task<std::optional<std::string>> receive(Instant deadline);
  [[nodiscard]] bool has_ended() const { return is_closed_ || (has_last_ && inbox_.empty()); }
  // Whether a message was too large for the limits or the budget. It is received as an empty one.
  [[nodiscard]] bool has_dropped() const { return has_dropped_; }
  // `on_end` is called when the peer cancels, or has no more to be received.
  void watch(std::function<void()> on_end);

  void send(std::string_view message);
  // Waits until the peer has taken most of what was sent. False if it does not.
  Task<bool> flush(Instant deadline);
  void finish(GrpcStatus status);  // Only the first counts.

 private:
  friend class GrpcConnection;

  void take_bytes(std::string_view bytes);
  void deliver(std::string message);
  size_t give_bytes(std::span<char> into);
  void end(bool is_closed);
  void settle();

  GrpcConnection& connection_;
  int32_t id_;
  std::string path_;
  Event woken_;
  ByteClaim claim_;
  std::function<void()> on_end_;

  std::string prefix_;  // Of the message that is arriving.
  std::string arriving_;
  size_t to_drop_ = 0;
  bool has_dropped_ = false;
  std::deque<std::string> inbox_;
  size_t inbox_bytes_ = 0;
  size_t unacknowledged_ = 0;
  bool has_last_ = false;

  std::string outbox_;
  size_t given_ = 0;
  bool is_flushing_ = false;
  std::optional<GrpcStatus> status_;
  bool is_closed_ = false;
};

using GrpcService = std::function<Task<>(GrpcCall&)>;

// Serves a connection until it closes or, once `draining`, until its calls have ended.
Task<> serve_grpc(Loop& loop, Socket& socket, const ServerSettings& settings, const bool& draining, ByteBudget& budget,
                  const GrpcService& service);

}  // namespace reckon::net
