// A blocking connection to Valkey or Redis. It is for a thread of its own, never for a request's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/address.h"

struct redisContext;

namespace reckon::store {

// All of it throws a Failure, after which the connection is of no more use. No wait is longer than a second.
class Valkey {
 public:
  using Command = std::vector<std::string>;
  struct Reply {
    std::string text;
    std::vector<Reply> items;
  };

  Valkey(const HostPort& address, const std::string& username, const std::string& password);

  // In one round trip.
  std::vector<Reply> run(const std::vector<Command>& commands);

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace reckon::store
