// One request on a server's connection, and the means to answer it.
#pragma once

#include "base/budget.h"
#include "base/limits.h"
#include "net/parser.h"
#include "net/socket.h"

namespace reckon::net {

struct ServerSettings {
  Limits limits;
  Timeouts timeouts;
  TlsContext tls;  // Null for plain HTTP.
};

class Request {
 public:
  Request(Loop& loop, Socket& socket, const ServerSettings& settings, const bool& draining)
      : loop_(loop),
        socket_(socket),
        settings_(settings),
        draining_(draining),
        parser_(Parser::Kind::kRequest, settings.limits.headers) {}

  Task<std::optional<Error>> read_head();
  [[nodiscard]] const Head& head() const { return parser_.head(); }
  [[nodiscard]] std::string peer() const { return socket_.peer(); }
  [[nodiscard]] Loop& loop() const { return loop_; }

  // The whole body, within the limits. `claim` grows with it.
  Task<Result<std::string>> read_body(ByteClaim& claim);

  // Calls `on_leave` if the client closes its connection. Use it once the body is read.
  void watch(std::function<void()> on_leave) { socket_.watch(std::move(on_leave)); }

  void stop_watching() { socket_.stop_watching(); }

  // A reply is begin() and then send() until one is the last. The head leaves with the first bytes, and gets the
  // one framing header. Sending gives false once the client has gone; a reply left unfinished closes the connection.
  void begin(int status, const HeaderBlock& headers, std::optional<size_t> length);
  Task<bool> send(std::string_view bytes, bool last);
  Task<bool> reply(int status, const HeaderBlock& headers, std::string_view body);

  [[nodiscard]] bool is_fully_read() const { return parser_.is_done(); }
  [[nodiscard]] bool is_answered() const { return answered_; }
  [[nodiscard]] bool keeps_connection() const { return answered_ && keep_alive_; }

 private:
  Loop& loop_;
  Socket& socket_;
  const ServerSettings& settings_;
  const bool& draining_;
  Parser parser_;
  std::string framing_;
  bool chunked_ = false;
  bool bodiless_ = false;
  bool keep_alive_ = false;
  bool answered_ = false;
};

Error memory_is_full();

}  // namespace reckon::net
