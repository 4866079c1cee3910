// The limits that an operator can set, with their defaults. docs/configuration.md explains each.
#pragma once

#include <cstddef>

#include "base/clock.h"

namespace reckon {

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr size_t kGiB = 1024 * kMiB;

struct Limits {
  size_t body = 64 * kMiB;
  size_t decompressed_body = 64 * kMiB;
  size_t headers = 64 * kKiB;
  size_t nesting = 128;
  size_t json_values = 4'000'000;
  size_t connections = 20'000;
  size_t buffered_total = kGiB;
  size_t reply_buffer = 16 * kMiB;
};

struct Timeouts {
  Duration client_idle = 120s;  // Longer than the 90 s for which common clients pool a connection.
  Duration client_headers = 15s;
  Duration client_body = 5min;
  Duration client_write = 60s;
  Duration connect = 3s;
  Duration reply = 10min;
  Duration stream_idle = 10min;
  Duration replica_idle = 4s;  // vLLM closes an idle connection after 5 s.
  Duration drain = 10min;
};

}  // namespace reckon
