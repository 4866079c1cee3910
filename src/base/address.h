// Where to listen and where to connect.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace reckon {

struct HostPort {
  std::string host;  // An IPv6 address has no brackets here.
  uint16_t port = 0;

  [[nodiscard]] std::string text() const;
  bool operator==(const HostPort&) const = default;
};

// "host:port", "[::1]:port", ":port" for every interface, or a bare port for loopback.
Result<HostPort> parse_host_port(std::string_view text);

struct Url {
  bool tls = false;
  HostPort address;
  std::string prefix;  // The path before "/v1", without a final slash.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string host_header() const;
  bool operator==(const Url&) const = default;
};

// A server's base URL. The scheme defaults to http, and a final "/v1", as SDKs want it, is dropped.
Result<Url> parse_url(std::string_view text);

}  // namespace reckon
