#include "tenants/identity.h"

#include "base/crypto.h"
#include "base/text.h"

namespace reckon::tenants {
namespace {

constexpr std::string_view kResponsePrefix = "resp_";
constexpr size_t kNonceDigits = 24;

// Each part goes with its length, so that no two lists give the same bytes.
std::string sign(std::string_view secret, std::initializer_list<std::string_view> parts) {
  std::string message;
  for (const std::string_view part : parts) append(message, part.size(), ':', part);
  return hmac(secret, message);
}

std::string signed_id(std::string_view nonce, std::string_view secret, std::string_view tenant,
                      std::string_view epoch) {
  return concat(kResponsePrefix, nonce, sign(secret, {"response", tenant, epoch, nonce}).substr(0, kNonceDigits));
}

// A proxy that only adds to a header would leave the client's own copy first.
bool is_from_proxy(const config::TrustedProxy& proxy, const net::Head& head, std::string_view peer) {
  const auto copies = std::ranges::count_if(
      head.headers, [&](const net::Header& header) { return same_ignoring_case(header.name, proxy.header); });
  return !proxy.header.empty() && copies == 1 &&
         (proxy.keys.empty() || proxy.keys.find(bearer_of(head)) || proxy.keys.find(head.get("x-api-key"))) &&
         (proxy.from.empty() ||
          std::ranges::any_of(proxy.from, [&](const Network& range) { return range.contains(peer); }));
}

}  // namespace

std::string_view bearer_of(const net::Head& head) {
  const std::string_view value = head.get("authorization");
  return same_ignoring_case(value.substr(0, 7), "bearer ") ? trim(value.substr(7)) : "";
}

Result<Caller> identify(const config::Tenancy& tenancy, const Directory& directory, const Keyring& keyring,
                        const net::Head& head, std::string_view peer, WallTime now) {
  const bool has_identity = !tenancy.jwt.jwks.empty() || !tenancy.proxy.header.empty();
  if (tenancy.tenants.empty() && !tenancy.needs_keys && !has_identity) return Caller();
  for (const std::string_view key : {bearer_of(head), head.get("x-api-key")}) {
    if (std::shared_ptr<const Key> stored = directory.find(key, unix_time(now))) {
      if (stored->has_expired(unix_time(now)))
        return Error{Fault::kBadKey, "the key expired at " + format_time(stored->expires), "", "ask for a new one"};
      if (const config::Tenant* tenant = tenancy.named(stored->tenant)) return Caller{tenant, "", std::move(stored)};
    }
    if (const auto index = tenancy.keys.find(key)) return Caller{&tenancy.tenants[*index]};
    const auto claims = tenancy.jwt.jwks.empty() ? std::nullopt : keyring.verify(key, tenancy.jwt, now);
    if (const config::Tenant* tenant = claims ? tenancy.named(claims->tenant) : nullptr)
      return Caller{tenant, claims->subject};
  }
  if (is_from_proxy(tenancy.proxy, head, peer)) {
    if (const config::Tenant* tenant = tenancy.named(std::string(head.get(tenancy.proxy.header))))
      return Caller{tenant, std::string(head.get(tenancy.proxy.user_header))};
  }
  if (directory.is_loading())
    return Error{Fault::kNoCapacity, "the key cannot be checked", "the database has not answered yet",
                 "try again later"};
  return Error{Fault::kBadKey, "the request has no valid key", "",
               "send your API key or token as `Authorization: Bearer KEY`, or in x-api-key"};
}

std::string derive_salt(std::string_view secret, std::string_view owner, std::string_view epoch, std::string_view part,
                        std::string_view own) {
  return sign(secret, {"salt", owner, epoch, part, own});
}

std::string make_response_id(std::string_view secret, std::string_view tenant, std::string_view epoch) {
  return signed_id(random_hex(kNonceDigits / 2), secret, tenant, epoch);
}

bool is_response_of(std::string_view id, std::string_view secret, std::string_view tenant, std::string_view epoch) {
  return id.starts_with(kResponsePrefix) &&
         same_secret(id, signed_id(id.substr(kResponsePrefix.size(), kNonceDigits), secret, tenant, epoch));
}

}  // namespace reckon::tenants
