#include "net/client.h"

#include "base/text.h"

namespace reckon::net {

void ConnectionPool::prune(Instant now) {
  for (auto& [server, sockets] : idle_) {
    std::erase_if(sockets, [&](const Idle& idle) { return idle.expiry <= now || !idle.socket->is_open(); });
  }
  std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
}

std::unique_ptr<Socket> ConnectionPool::take(const std::string& server) {
  std::deque<Idle>& sockets = idle_[server];
  while (!sockets.empty()) {
    Idle newest = std::move(sockets.back());
    sockets.pop_back();
    if (newest.expiry > Clock::now() && newest.socket->is_open() && newest.socket->input().empty()) {
      return std::move(newest.socket);
    }
  }
  return nullptr;
}

void ConnectionPool::give_back(const std::string& server, std::unique_ptr<Socket> socket, Instant expiry) {
  std::deque<Idle>& sockets = idle_[server];
  if (sockets.size() == kMostIdlePerServer) sockets.pop_front();
  socket->watch([] {});  // So that is_open() learns of the server's closing.
  sockets.push_back({std::move(socket), expiry});
}

CallProblem HttpCall::problem(Io io) const {
  return {io == Io::kTimeout ? CallProblem::Kind::kTimeout : CallProblem::Kind::kBroken,
          parser_.problem() && io == Io::kOk ? "its reply is not valid HTTP: " + parser_.problem()->cause
                                             : socket_->problem()};
}

Task<std::optional<CallProblem>> HttpCall::connect() {
  socket_ = std::make_unique<Socket>(pool_.loop_);
  const Instant deadline = Clock::now() + timeouts_.connect;
  Io io = co_await socket_->connect(url_.address, deadline);
  if (io == Io::kOk && url_.tls) io = co_await socket_->start_tls(tls_, url_.address.host, deadline);
  if (io == Io::kOk) co_return std::nullopt;
  co_return CallProblem{CallProblem::Kind::kUnreachable, socket_->problem()};
}

Task<std::optional<CallProblem>> HttpCall::exchange_heads(std::span<const std::string_view> request, Instant deadline) {
  const Io sent = co_await socket_->write(request, deadline - Clock::now());
  if (sent == Io::kTimeout) co_return problem(sent);
  // A server may answer and close before it has read everything, so a failed write is still followed by a read.
  sent_whole_ = sent == Io::kOk;
  for (;;) {
    heard_reply_ = heard_reply_ || !socket_->input().empty();
    socket_->consume(parser_.feed_head(socket_->input()));
    if (parser_.problem()) co_return problem(Io::kOk);
    if (parser_.has_head() && reply_head().status >= 200) co_return std::nullopt;
    if (Clock::now() > deadline) co_return CallProblem{CallProblem::Kind::kTimeout, "it timed out"};
    if (parser_.has_head()) {
      parser_ = Parser(Parser::Kind::kReply, kMostHeaderBytes);
      continue;
    }
    const Io io = co_await socket_->fill(deadline);
    if (io != Io::kOk) co_return problem(io);
  }
}

Task<std::optional<CallProblem>> HttpCall::start(const Outgoing& request, Instant deadline) {
  size_t length = 0;
  for (const std::string_view piece : request.body) length += piece.size();
  std::string head;
  head.reserve(request.headers.text().size() + 192);
  append(head, request.method, " ", url_.prefix, request.target, " HTTP/1.1\r\nhost: ", url_.host_header(), "\r\n",
         request.headers.text());
  if (length > 0 || request.method == "POST") append(head, "content-length: ", length, "\r\n");
  head += "\r\n";
  std::vector<std::string_view> pieces(1 + request.body.size(), head);
  std::ranges::copy(request.body, pieces.begin() + 1);

  std::optional<CallProblem> failure;
  socket_ = pool_.take(server_);
  bool needs_connection = !socket_;
  if (socket_) {
    failure = co_await exchange_heads(pieces, deadline);
    needs_connection = failure && failure->kind == CallProblem::Kind::kBroken && !heard_reply_ && !cancelled_;
  }
  if (needs_connection) {
    failure = co_await connect();
    if (!failure) failure = co_await exchange_heads(pieces, deadline);
  }
  if (!failure) release_if_done();
  co_return failure;
}

Task<std::optional<CallProblem>> HttpCall::read_some(std::string& body, Instant deadline) {
  const size_t before = body.size();
  while (!is_done()) {
    socket_->consume(parser_.feed_body(socket_->input(), body));
    if (body.size() > before || is_done()) break;
    if (parser_.problem()) co_return problem(Io::kOk);
    const Io io = co_await socket_->fill(deadline, parser_.expected_bytes());
    if (io == Io::kEnd) parser_.feed_end();
    if (io != Io::kOk && !is_done()) co_return problem(io);
  }
  release_if_done();
  co_return std::nullopt;
}

void HttpCall::release_if_done() {
  if (!is_done() || !socket_) return;
  if (sent_whole_ && reply_head().keep_alive && socket_->is_open() && socket_->input().empty()) {
    pool_.give_back(server_, std::move(socket_), Clock::now() + timeouts_.replica_idle);
  }
  socket_.reset();
}

void HttpCall::cancel() {
  cancelled_ = true;
  if (socket_) socket_->close();
}

}  // namespace reckon::net
