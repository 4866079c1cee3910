// One whole request and reply, for everything that is not a client's traffic.
#pragma once

#include "net/client.h"

namespace reckon::net {

struct FetchRequest {
  Url url;
  TlsContext tls;
  std::string method;
  std::string path;
  HeaderBlock headers;
  std::string body;
  Duration timeout;
  HttpCall** call = nullptr;  // Points to the call while it is open, so that it can be cancelled.
};

struct FetchResult {
  int status = 0;  // 0 if no whole reply came, or one of over 64 MB.
  bool timed_out = false;
  std::string body;  // Or what went wrong.

  [[nodiscard]] std::string problem() const;
};

Task<FetchResult> fetch(ConnectionPool& pool, const FetchRequest& wanted);

// The same for a command, which has no loop of its own.
FetchResult fetch_now(const FetchRequest& wanted);

}  // namespace reckon::net
