#pragma once

#include <array>

#include "base/error.h"

namespace reckon {

// A range of IP addresses. IPv4 ones are held as IPv6 maps them.
struct Network {
  std::array<uint8_t, 16> bytes{};
  size_t bits = 128;

  static Result<Network> parse(std::string_view text);  // 10.0.0.0/8, ::1
  [[nodiscard]] bool contains(std::string_view address) const;
};

bool is_loopback(std::string_view host);

}  // namespace reckon
