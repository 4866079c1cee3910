// A TCP connection, with or without TLS, and its input buffer. One coroutine uses it at a time.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/address.h"
#include "net/loop.h"
#include "net/tls.h"

namespace reckon::net {

enum class Io : uint8_t { kOk, kEnd, kTimeout, kFailed };

class Socket {
 public:
  explicit Socket(Loop& loop);
  Socket(Loop& loop, int accepted_descriptor);
  Socket(Socket&&) = default;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  Task<Io> connect(const HostPort& address, Instant deadline);
  // As the client if `host` is given, whose name the certificate must then bear.
  Task<Io> start_tls(const TlsContext& context, const std::string& host, Instant deadline);

  // Waits for more input. `expected` sizes the buffer when much is known to be coming.
  Task<Io> fill(Instant deadline, size_t expected = 0);
  [[nodiscard]] std::string_view input() const;
  void consume(size_t bytes);
  void hasten_fill(Instant deadline);
  void end_fill();  // A fill() that is waiting ends at once, with kTimeout.

  // Gives up, and closes, if the peer accepts nothing for `patience`.
  Task<Io> write(std::span<const std::string_view> pieces, Duration patience);

  // Keeps reading while nobody waits, so that the peer's leaving is noticed at once. The next fill() ends the watch.
  void watch(std::function<void()> on_end);
  void stop_watching();

  void finish_writing();
  void close();  // Whatever is waiting ends with kFailed.
  [[nodiscard]] bool is_open() const;
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] std::string peer() const;  // Its IP address, or "".

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Listener {
 public:
  // Throws a Failure. Hands each connection's descriptor to `accept`, on the loop's thread.
  Listener(Loop& loop, const HostPort& address, std::function<void(int)> accept);
  ~Listener();

  [[nodiscard]] HostPort address() const;  // With the real port, if 0 was asked for.

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace reckon::net
