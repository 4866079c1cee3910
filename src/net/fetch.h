// One whole request and reply, for everything that is not a client's traffic.
#pragma once

#include "net/client.h"

namespace reckon::net {

struct Wanted {
  Url url;
  TlsContext tls;
  std::string method;
  std::string path;
  HeaderBlock headers;
  std::string body;
  Duration timeout;
  Call** call = nullptr;  // Points to the call while it is open, so that it can be cancelled.
};

struct Fetched {
  int status = 0;  // 0 if no whole reply came, or one of over 64 MB.
  bool timed_out = false;
  std::string body;  // Or what went wrong.

  [[nodiscard]] std::string problem() const;
};

Task<Fetched> fetch(ConnectionPool& pool, const Wanted& wanted);

// The same for a command, which has no loop of its own.
Fetched fetch_now(const Wanted& wanted);

}  // namespace reckon::net
