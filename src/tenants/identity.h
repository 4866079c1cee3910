// Finds a request's tenant, and derives from the secret what only that tenant may have.
#pragma once

#include "net/message.h"
#include "tenants/directory.h"
#include "tenants/jwt.h"

namespace reckon::tenants {

struct Caller {
  const config::Tenant* tenant = nullptr;  // Null where there are no tenants.
  std::string user;                        // If whoever vouched for the tenant named one.
  std::shared_ptr<const Key> key{};        // If it sent one from the database.
};

std::string_view bearer_of(const net::Head& head);

// `peer` gives the address that the connection comes from.
Result<Caller> identify(const config::Tenancy& tenancy, const Directory& directory, const Keyring& keyring,
                        const net::Head& head, std::string_view peer, WallTime now);

// `part` is the user or workflow, and `own` the client's own salt. Both can only divide the owner's cache.
std::string derive_salt(std::string_view secret, std::string_view owner, std::string_view epoch, std::string_view part,
                        std::string_view own);

// An id for a stored response that shows whose it is, on any router and after any restart.
std::string make_response_id(std::string_view secret, std::string_view tenant, std::string_view epoch);
bool is_response_of(std::string_view id, std::string_view secret, std::string_view tenant, std::string_view epoch);

}  // namespace reckon::tenants
