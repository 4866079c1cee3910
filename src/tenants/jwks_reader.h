// Keeps the keys that tokens are checked against current. Runs on one loop.
#pragma once

#include "net/fetch.h"
#include "tenants/jwt.h"

namespace reckon::tenants {

class JwksReader {
 public:
  JwksReader(net::Loop& loop, Keyring& keyring) : pool_(loop), keyring_(keyring) {}

  // For a configuration that is yet to be used. Throws a Failure.
  static void check(const config::Jwt& settings);
  void use(const config::Jwt& settings, net::TlsContext tls);
  // Reads the keys again if it is time. If that fails, the old ones stay.
  void tick();
  void stop();

  [[nodiscard]] bool is_idle() const { return !is_reading_; }
  [[nodiscard]] bool has_tried() const { return jwks_.empty() || has_tried_; }

 private:
  net::Task<> read(std::string jwks);

  net::ConnectionPool pool_;
  Keyring& keyring_;
  std::string jwks_;
  net::TlsContext tls_;
  net::HttpCall* call_ = nullptr;
  Instant next_;
  bool is_reading_ = false;
  bool has_tried_ = false;
  bool is_failing_ = false;
};

}  // namespace reckon::tenants
