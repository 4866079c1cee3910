// Checks JSON Web Tokens against an issuer's public keys. Safe to use from many threads.
#pragma once

#include <memory>
#include <mutex>

#include "base/clock.h"
#include "config/tenants.h"

namespace reckon::tenants {

class Keyring {
 public:
  struct Claims {
    std::string tenant;
    std::string subject;
  };

  // An error leaves the keys as they were. Returns how many there are.
  Result<size_t> load(std::string_view jwks);
  void clear();
  [[nodiscard]] std::optional<Claims> verify(std::string_view token, const config::Jwt& settings, WallTime now) const;

 private:
  struct Keys;

  mutable std::mutex mutex_;
  std::shared_ptr<const Keys> keys_;
};

}  // namespace reckon::tenants
