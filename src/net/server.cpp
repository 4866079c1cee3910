#include "net/server.h"

#include <unistd.h>

#include "base/text.h"

namespace reckon::net {
namespace {

// Connections past the limit are told why, this many at a time; more are just closed.
constexpr size_t kMostRefusals = 256;

// A request may already be on its way down a connection that looks idle.
constexpr Duration kDrainGrace = 250ms;

constexpr Duration kLinger = 5s;

// Closing with input unread would reset the connection, and the client could lose the refusal just sent.
Task<> linger(Socket& socket) {
  socket.finish_writing();
  const Instant deadline = Clock::now() + kLinger;
  for (Io io = Io::kOk; io == Io::kOk && Clock::now() < deadline;) {
    socket.consume(socket.input().size());
    io = co_await socket.fill(deadline);
  }
}

}  // namespace

Server::Server(Loop& accepting, const HostPort& address, const std::vector<Lane>& lanes, const ServerSettings& settings)
    : max_connections_(settings.limits.connections) {
  workers_.reserve(lanes.size());
  for (const Lane& lane : lanes) workers_.push_back({lane, std::make_shared<ServerSettings>(settings)});
  listener_.emplace(accepting, address, [this](int descriptor) { accept(descriptor); });
  address_ = listener_->address();
}

void Server::update(const ServerSettings& settings) {
  max_connections_ = settings.limits.connections;
  for (Worker& worker : workers_) {
    worker.lane.loop->post([&worker, settings] { worker.settings = std::make_shared<ServerSettings>(settings); });
  }
}

void Server::drain() {
  listener_.reset();
  for (Worker& worker : workers_) {
    worker.lane.loop->post([&worker] {
      worker.draining = true;
      for (Connection& connection : worker.connections) {
        if (connection.idle) connection.socket.hasten_fill(Clock::now() + kDrainGrace);
      }
    });
  }
}

void Server::abort() {
  listener_.reset();
  for (Worker& worker : workers_) {
    worker.lane.loop->post([&worker] {
      for (Connection& connection : worker.connections) connection.socket.close();
    });
  }
}

void Server::accept(int descriptor) {
  if (connections_ >= max_connections_ + kMostRefusals) {
    close(descriptor);
    return;
  }
  const bool over_limit = connections_++ >= max_connections_;
  Worker& worker = workers_[next_worker_++ % workers_.size()];
  worker.lane.loop->post([=, this, &worker] { spawn(own_connection(worker, descriptor, over_limit)); });
}

Task<> Server::own_connection(Worker& worker, int descriptor, bool over_limit) {
  const auto connection = worker.connections.insert(worker.connections.end(), {Socket(*worker.lane.loop, descriptor)});
  std::exception_ptr exception;
  try {
    co_await serve(worker, *connection, over_limit);
  } catch (...) {
    exception = std::current_exception();
  }
  worker.connections.erase(connection);
  --connections_;
  if (exception) std::rethrow_exception(exception);
}

Task<bool> Server::await_request(Worker& worker, Connection& connection, Duration patience) {
  Socket& socket = connection.socket;
  const Instant deadline = Clock::now() + (worker.draining ? kDrainGrace : patience);
  for (;;) {
    // Some clients end a body with a line break of its own.
    socket.consume(std::min(socket.input().find_first_not_of("\r\n"), socket.input().size()));
    if (!socket.input().empty()) co_return true;
    connection.idle = true;
    const Io io = co_await socket.fill(deadline);
    connection.idle = false;
    if (io != Io::kOk || Clock::now() > deadline + kDrainGrace) co_return false;
  }
}

Task<> Server::serve(Worker& worker, Connection& connection, bool over_limit) {
  Socket& socket = connection.socket;
  std::shared_ptr<const ServerSettings> settings = worker.settings;
  if (settings->tls) {
    const std::string no_host;
    const Io io = co_await socket.start_tls(settings->tls, no_host, Clock::now() + settings->timeouts.client_headers);
    if (io != Io::kOk) co_return;
  }
  if (worker.lane.serve_connection) {
    if (!over_limit) co_await worker.lane.serve_connection(socket, *settings, worker.draining);
    co_return;
  }
  for (;;) {
    const Duration patience = over_limit ? kLinger : settings->timeouts.client_idle;
    const bool has_request = co_await await_request(worker, connection, patience);
    if (!has_request) co_return;
    settings = worker.settings;
    const bool closing = true;
    HttpRequest request(*worker.lane.loop, socket, *settings, over_limit ? closing : worker.draining);
    std::optional<Error> refusal = co_await request.read_head();
    if (over_limit) {
      refusal = Error{Fault::kNoCapacity, "the router is full",
                      concat("it has its limit of ", settings->limits.connections, " connections"),
                      "try again shortly, or raise limits.connections"};
    }
    if (refusal) {
      co_await worker.lane.handler->refuse(request, *refusal);
    } else {
      co_await worker.lane.handler->handle(request);
    }
    if (request.keeps_connection()) continue;
    if (request.is_answered() && !request.is_fully_read()) co_await linger(socket);
    co_return;
  }
}

}  // namespace reckon::net
