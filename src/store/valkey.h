// A blocking connection to Valkey or Redis. It is for a thread of its own, never for a request's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.h"

struct bio_st;
struct redisContext;
struct ssl_ctx_st;

namespace reckon::store {

// All of it throws a Failure, after which the connection is of no more use. No wait is longer than a second.
class Valkey {
 public:
  using Command = std::vector<std::string>;
  struct Reply {
    std::string text;
    std::vector<Reply> items;
  };

  // With `tls`, the server's certificate must bear the address's host.
  Valkey(const HostPort& address, ssl_ctx_st* tls, const std::string& username, const std::string& password);

  // In one round trip.
  std::vector<Reply> run(const std::vector<Command>& commands);

 private:
  void start_tls(ssl_ctx_st* tls, const std::string& host);
  void send(const std::string& bytes);
  Reply receive();

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  // hiredis connects, formats and parses. The bytes go through OpenSSL, since Debian 12's hiredis has no TLS.
  std::unique_ptr<bio_st, void (*)(bio_st*)> stream_;
};

}  // namespace reckon::store
