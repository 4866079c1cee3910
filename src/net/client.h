// An HTTP/1.1 client with pooled connections, for one loop.
#pragma once

#include <deque>
#include <map>

#include "base/limits.h"
#include "net/parser.h"
#include "net/socket.h"

namespace reckon::net {

class ConnectionPool {
 public:
  explicit ConnectionPool(Loop& loop) : loop_(loop) {}

  // Closes the connections that have been idle too long. Call it now and then.
  void prune(Instant now);

 private:
  friend class HttpCall;

  static constexpr size_t kMostIdlePerServer = 1024;

  struct Idle {
    std::unique_ptr<Socket> socket;
    Instant expiry;
  };

  std::unique_ptr<Socket> take(const std::string& server);
  void give_back(const std::string& server, std::unique_ptr<Socket> socket, Instant expiry);

  Loop& loop_;
  std::map<std::string, std::deque<Idle>> idle_;  // Oldest first.
};

struct CallProblem {
  enum class Kind : uint8_t { kUnreachable, kBroken, kTimeout, kNoMemory, kTooLarge };

  Kind kind;
  std::string detail;

  // It is no fault of the server.
  [[nodiscard]] bool is_own_limit() const { return kind == Kind::kNoMemory || kind == Kind::kTooLarge; }
};

struct Outgoing {
  std::string_view method;
  std::string_view target;  // After the URL's prefix.
  const HeaderBlock& headers;
  std::span<const std::string_view> body;
};

// A reply on its way in.
class Reply {
 public:
  virtual ~Reply() = default;

  [[nodiscard]] virtual const Head& reply_head() const = 0;
  // Appends what has come of the body, and waits if nothing has. What arrived before a problem is given first.
  virtual Task<std::optional<CallProblem>> read_some(std::string& body, Instant deadline) = 0;
  [[nodiscard]] virtual bool is_done() const = 0;
};

// One request and its reply. Unless the reply is read to its end the connection is closed, which makes vLLM stop.
class HttpCall final : public Reply {
 public:
  // The arguments must outlast the HttpCall.
  HttpCall(ConnectionPool& pool, const Url& url, const TlsContext& tls, const Timeouts& timeouts)
      : pool_(pool), url_(url), tls_(tls), timeouts_(timeouts), server_(url.text()) {}

  // Sends the request and reads the reply's head. A pooled connection that proves stale is replaced.
  Task<std::optional<CallProblem>> start(const Outgoing& request, Instant deadline);
  [[nodiscard]] const Head& reply_head() const override { return parser_.head(); }
  Task<std::optional<CallProblem>> read_some(std::string& body, Instant deadline) override;
  [[nodiscard]] bool is_done() const override { return parser_.is_done(); }

  void cancel();

 private:
  static constexpr size_t kMostHeaderBytes = 64 * kKiB;

  Task<std::optional<CallProblem>> connect();
  Task<std::optional<CallProblem>> exchange_heads(std::span<const std::string_view> request, Instant deadline);
  [[nodiscard]] CallProblem problem(Io io) const;
  void release_if_done();

  ConnectionPool& pool_;
  const Url& url_;
  const TlsContext& tls_;
  const Timeouts& timeouts_;
  std::string server_;
  std::unique_ptr<Socket> socket_;
  Parser parser_{Parser::Kind::kReply, kMostHeaderBytes};
  bool heard_reply_ = false;
  bool sent_whole_ = false;
  bool cancelled_ = false;
};

}  // namespace reckon::net
