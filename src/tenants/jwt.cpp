#include "tenants/jwt.h"

#include <cjose/cjose.h>

#include <algorithm>

#include "json/splice.h"

namespace reckon::tenants {
namespace {

constexpr size_t kMostKeys = 64;
constexpr size_t kLongestToken = 16 * kKiB;
constexpr double kClockSkewSeconds = 30;

// Never `none`, and never a shared secret, for which a public key could be made to stand in.
bool is_allowed(const char* algorithm) {
  constexpr std::string_view kAllowed[] = {"RS256", "RS384", "RS512", "PS256", "PS384",
                                           "PS512", "ES256", "ES384", "ES512"};
  return algorithm != nullptr && std::ranges::count(kAllowed, algorithm) > 0;
}

std::optional<Keyring::Claims> read_claims(std::string_view text, const config::Jwt& settings, WallTime time) {
  const auto document = json::Document::parse(text);
  if (!document) return std::nullopt;
  const json::Value claims = document->root();
  const double now = std::chrono::duration<double>(time.time_since_epoch()).count();
  bool is_for_us = claims["aud"].equals(settings.audience);
  for (const json::Value audience : claims["aud"].items()) is_for_us = is_for_us || audience.equals(settings.audience);
  const bool is_current = now < claims["exp"].number().value_or(0) + kClockSkewSeconds &&
                          now >= claims["nbf"].number().value_or(0) - kClockSkewSeconds;
  if (!is_for_us || !is_current || !claims["iss"].equals(settings.issuer)) return std::nullopt;
  const json::Value tenant =
      claims[settings.claim].exists() ? claims[settings.claim] : json::find(claims, settings.claim);
  return Keyring::Claims{tenant.string(), claims["sub"].string()};
}

}  // namespace

struct Keyring::Keys {
  struct Key {
    std::string id;
    bool is_curve;
    std::shared_ptr<cjose_jwk_t> key;
  };
  std::vector<Key> all;
};

Result<size_t> Keyring::load(std::string_view jwks) {
  const auto document = json::Document::parse(jwks);
  auto keys = std::make_shared<Keys>();
  for (const json::Value entry : document ? document->root()["keys"].items() : json::Children<json::Value>()) {
    if ((!entry["kty"].equals("RSA") && !entry["kty"].equals("EC")) || entry["use"].equals("enc") ||
        keys->all.size() == kMostKeys)
      continue;
    cjose_jwk_t* key = cjose_jwk_import(entry.raw().data(), entry.raw().size(), nullptr);
    if (key != nullptr)
      keys->all.push_back({entry["kid"].string(), entry["kty"].equals("EC"), {key, cjose_jwk_release}});
  }
  if (keys->all.empty())
    return Error{Fault::kBadConfig, "the JWKS holds no usable key", "",
                 R"(it must be like {"keys": [...]}, with RSA or EC keys)"};
  const std::lock_guard lock(mutex_);
  keys_ = keys;
  return keys->all.size();
}

void Keyring::clear() {
  const std::lock_guard lock(mutex_);
  keys_.reset();
}

std::optional<Keyring::Claims> Keyring::verify(std::string_view token, const config::Jwt& settings,
                                               WallTime now) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Keys> keys = keys_;
  lock.unlock();
  if (!keys || token.size() > kLongestToken || std::ranges::count(token, '.') != 2) return std::nullopt;
  const std::unique_ptr<cjose_jws_t, void (*)(cjose_jws_t*)> jws(cjose_jws_import(token.data(), token.size(), nullptr),
                                                                 cjose_jws_release);
  if (!jws) return std::nullopt;
  const char* algorithm = cjose_header_get(cjose_jws_get_protected(jws.get()), "alg", nullptr);
  const char* id = cjose_header_get(cjose_jws_get_protected(jws.get()), "kid", nullptr);
  if (!is_allowed(algorithm)) return std::nullopt;
  const auto key = std::ranges::find_if(keys->all, [&](const Keys::Key& one) {
    return (id == nullptr || one.id == id) && one.is_curve == (algorithm[0] == 'E');
  });
  uint8_t* text = nullptr;
  size_t size = 0;
  if (key == keys->all.end() || !cjose_jws_verify(jws.get(), key->key.get(), nullptr) ||
      !cjose_jws_get_plaintext(jws.get(), &text, &size, nullptr))
    return std::nullopt;
  return read_claims({reinterpret_cast<const char*>(text), size}, settings, now);
}

}  // namespace reckon::tenants
