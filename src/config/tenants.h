// Who may send requests, how they are known, and what each may use. docs/security.md explains it.
#pragma once

#include <unordered_map>

#include "base/ids.h"
#include "base/network.h"
#include "config/quota.h"
#include "config/reasoning.h"
#include "config/scheduling.h"

namespace reckon::config {

constexpr size_t kMostTenants = 10'000;

enum class SaltScope : uint8_t { kTenant, kUser, kWorkflow };

struct Tenant {
  std::string name;
  TenantId id;        // From the name, so that it lasts across reloads.
  std::string group;  // Those of one group share a cache. Empty: none.
  SaltScope scope = SaltScope::kTenant;
  double weight = 1;
  std::vector<Mention> models;  // Empty: all.
  std::vector<Mention> pools;
  Quota quota;
  Priority priority = Priority::kNormal;
  // Of one from the database. It is new each time that the name is added, so that nothing of an earlier tenant is
  // found.
  std::string nonce{};

  [[nodiscard]] bool is_stored() const { return !nonce.empty(); }
  // What its salts are made for. A tenant and a group of one name stay apart.
  [[nodiscard]] std::string cache_owner() const { return group.empty() ? "tenant/" + name : "group/" + group; }
};

// Keys and tokens, of which only the SHA-256 is kept.
class KeyTable {
 public:
  void add(const Node& key, size_t value);  // Throws a Failure.
  [[nodiscard]] std::optional<size_t> find(std::string_view key) const;
  [[nodiscard]] bool empty() const { return by_start_.empty(); }

 private:
  std::unordered_multimap<std::string, std::pair<std::string, size_t>> by_start_;
};

struct Jwt {
  std::string jwks;  // A URL or a file. Empty: no tokens are taken.
  std::string issuer;
  std::string audience;
  std::string claim = "tenant";
  bool operator==(const Jwt&) const = default;
};

struct TrustedProxy {
  std::string header;  // Empty: there is none.
  std::string user_header = "x-user-id";
  std::vector<Network> from;
  KeyTable keys;
};

struct Tenancy {
  std::string secret;
  std::vector<Tenant> tenants;
  std::unordered_map<std::string, size_t> by_name;
  KeyTable keys;
  Jwt jwt;
  TrustedProxy proxy;
  bool requires_salts = false;
  bool has_priorities = false;   // Some tenant's is not normal.
  bool needs_keys = false;       // Even while there are no tenants.
  uint64_t stored_revision = 0;  // Of the database's tenants that are among these.

  void index_tenants();
  [[nodiscard]] const Tenant* named(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> names() const;
};

struct AdminToken {
  std::string name;
  bool may_operate;
};

struct Admin {
  std::vector<AdminToken> tokens;
  KeyTable keys;
};

// These throw a Failure.
Tenant read_tenant(const Node& node);
Tenancy read_tenancy(const Node& root, const std::string& folder);
Admin read_admin_tokens(const Node& list);

}  // namespace reckon::config
