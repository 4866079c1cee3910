// A server, of HTTP/1.1 unless told otherwise: accepts on one loop, and deals the connections out to others.
#pragma once

#include <atomic>
#include <list>

#include "net/request.h"

namespace reckon::net {

// Serves the requests of one loop.
class Handler {
 public:
  virtual ~Handler() = default;
  virtual Task<> handle(HttpRequest& request) = 0;
  // Answers a request that could not be read or admitted. Its head may be incomplete.
  virtual Task<> refuse(HttpRequest& request, const Error& error) = 0;
};

class Server {
 public:
  struct Lane {
    Loop* loop;
    Handler* handler;
    // In place of a handler, for another protocol. Its last argument becomes true when the server drains.
    std::function<Task<>(Socket&, const ServerSettings&, const bool&)> serve_connection{};
  };

  // Throws a Failure if it cannot listen. Its functions are for the thread of the accepting loop, and it must
  // outlast its connections.
  Server(Loop& accepting, const HostPort& address, const std::vector<Lane>& lanes, const ServerSettings& settings);

  [[nodiscard]] const HostPort& address() const { return address_; }
  [[nodiscard]] size_t connections() const { return connections_; }

  void update(const ServerSettings& settings);  // For the requests that start from now on.
  void drain();                                 // Accepts no more, and lets the open requests finish.
  void abort();                                 // Closes every connection.

 private:
  struct Connection {
    Socket socket;
    bool idle = false;
  };

  struct Worker {
    Lane lane;
    std::shared_ptr<const ServerSettings> settings;
    std::list<Connection> connections{};
    bool draining = false;
  };

  void accept(int descriptor);
  Task<> own_connection(Worker& worker, int descriptor, bool over_limit);
  static Task<> serve(Worker& worker, Connection& connection, bool over_limit);
  static Task<bool> await_request(Worker& worker, Connection& connection, Duration patience);

  std::vector<Worker> workers_;
  size_t next_worker_ = 0;
  size_t max_connections_;
  std::atomic<size_t> connections_ = 0;
  std::optional<Listener> listener_;
  HostPort address_;
};

}  // namespace reckon::net
