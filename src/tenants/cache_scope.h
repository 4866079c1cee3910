#pragma once

#include <string>

namespace reckon::tenants {

// What keeps a tenant's request apart from other tenants' on a replica. Without tenants, both are empty.
struct CacheScope {
  std::string salt;
  std::string response_id{};  // The id to store its response under, which shows whose it is.
};

}  // namespace reckon::tenants
