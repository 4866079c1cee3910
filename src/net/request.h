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

// Whoever has made a request, however it came.
class Downstream {
 public:
  virtual ~Downstream() = default;

  [[nodiscard]] virtual const Head& head() const = 0;

  // The whole body, within the limits. `claim` grows with it.
  virtual Task<Result<std::string>> read_body(ByteClaim& claim) = 0;

  // Calls `on_leave` if the client leaves. Use it once the body is read.
  virtual void watch(std::function<void()> on_leave) = 0;
  virtual void stop_watching() = 0;

  // A reply is begin() and then send() until one is the last. The head gets the one framing header. Sending gives
  // false once the client has gone; a reply left unfinished is broken off.
  virtual void begin(int status, const HeaderBlock& headers, std::optional<size_t> length) = 0;
  virtual Task<bool> send(std::string_view bytes, bool last) = 0;
  Task<bool> reply(int status, const HeaderBlock& headers, std::string_view body);
};

class HttpRequest final : public Downstream {
 public:
  HttpRequest(Loop& loop, Socket& socket, const ServerSettings& settings, const bool& draining)
      : loop_(loop),
        socket_(socket),
        settings_(settings),
        draining_(draining),
        parser_(Parser::Kind::kRequest, settings.limits.headers) {}

  Task<std::optional<Error>> read_head();
  [[nodiscard]] std::string peer() const { return socket_.peer(); }

  [[nodiscard]] const Head& head() const override { return parser_.head(); }
  [[nodiscard]] Loop& loop() const { return loop_; }
  Task<Result<std::string>> read_body(ByteClaim& claim) override;
  void watch(std::function<void()> on_leave) override { socket_.watch(std::move(on_leave)); }
  void stop_watching() override { socket_.stop_watching(); }
  void begin(int status, const HeaderBlock& headers, std::optional<size_t> length) override;
  Task<bool> send(std::string_view bytes, bool last) override;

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
