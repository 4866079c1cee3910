#include "config/tenants.h"

#include <filesystem>
#include <set>

#include "base/crypto.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

constexpr size_t kIndexedDigits = 4;
constexpr size_t kSafeSecretBytes = 16;

void read_identity(const Node& node, const std::string& folder, Tenancy& tenancy) {
  node.allow({"jwt", "proxy"});
  if (const Node& jwt = node["jwt"]; jwt.is_set()) {
    jwt.allow({"jwks", "issuer", "audience", "claim"});
    tenancy.jwt = {jwt.require("jwks", "add the URL or file of the issuer's keys").text(),
                   jwt.require("issuer", "add the `iss` that tokens must have").text(),
                   jwt.require("audience", "add the `aud` that tokens must have").text()};
    if (tenancy.jwt.jwks.find("://") == std::string::npos)
      tenancy.jwt.jwks = std::filesystem::path(folder) / tenancy.jwt.jwks;
    jwt["claim"].read(tenancy.jwt.claim);
  }
  const Node& proxy = node["proxy"];
  if (!proxy.is_set()) return;
  proxy.allow({"header", "user_header", "from", "api_keys"});
  tenancy.proxy.header = lower(proxy.require("header", "name the header that holds the tenant").text());
  if (proxy["user_header"].is_set()) tenancy.proxy.user_header = lower(proxy["user_header"].text());
  for (const Node& range : proxy["from"].items())
    tenancy.proxy.from.push_back(range.check(Network::parse(range.text())));
  for (const Node& key : proxy["api_keys"].items()) tenancy.proxy.keys.add(key, 0);
  if (tenancy.proxy.from.empty() && tenancy.proxy.keys.empty())
    proxy.reject("anyone could then send that header", "add `from`, `api_keys` or both");
}

}  // namespace

// No complaint repeats the key.
void KeyTable::add(const Node& key, size_t value) {
  const std::string text = key.text();
  const bool is_hashed = lower(text).starts_with("sha256:");
  const std::string digest = is_hashed ? lower(text.substr(7)) : sha256(text);
  if (text.empty()) key.reject("the key is empty", "give it a value, or remove it");
  if (digest.size() != 64 || digest.find_first_not_of("0123456789abcdef") != std::string::npos) {
    key.reject("a hashed key has 64 hex digits after sha256:", "make them with: printf %s \"$KEY\" | sha256sum");
  }
  for (auto [at, end] = by_start_.equal_range(digest.substr(0, kIndexedDigits)); at != end; ++at) {
    if (at->second.first == digest) key.reject("this key is listed twice", "give each its own");
  }
  by_start_.emplace(digest.substr(0, kIndexedDigits), std::pair(digest, value));
}

// The time can tell only of the first digits of a hash, which says nothing about a key.
std::optional<size_t> KeyTable::find(std::string_view key) const {
  if (key.empty()) return std::nullopt;
  const std::string digest = sha256(key);
  for (auto [at, end] = by_start_.equal_range(digest.substr(0, kIndexedDigits)); at != end; ++at) {
    if (same_secret(at->second.first, digest)) return at->second.second;
  }
  return std::nullopt;
}

const Tenant* Tenancy::named(const std::string& name) const {
  const auto found = by_name.find(name);
  return found != by_name.end() ? &tenants[found->second] : nullptr;
}

std::vector<std::string> Tenancy::names() const {
  std::vector<std::string> all(tenants.empty() ? 1 : 0, "anonymous");
  for (const Tenant& tenant : tenants) all.push_back(tenant.name);
  return all;
}

void Tenancy::index_tenants() {
  by_name.clear();
  for (size_t i = 0; i < tenants.size(); ++i) by_name[tenants[i].name] = i;
  has_priorities =
      std::ranges::any_of(tenants, [](const Tenant& tenant) { return tenant.priority != Priority::kNormal; });
}

Tenant read_tenant(const Node& node) {
  node.allow({"name", "api_keys", "group", "scope", "weight", "priority", "models", "pools", "limits"});
  const std::string name = node.require("name", "add a name").text();
  if (name.empty() || name == "anonymous") node["name"].reject("this name is reserved", "choose another");
  Tenant tenant{name, TenantId{static_cast<uint32_t>(hash64(name)) | 1}};
  node["group"].read(tenant.group);
  if (node["scope"].is_set())
    tenant.scope = static_cast<SaltScope>(node["scope"].choice({"tenant", "user", "workflow"}));
  node["weight"].read(tenant.weight, 0.001, 1000);
  if (node["priority"].is_set())
    tenant.priority = static_cast<Priority>(node["priority"].choice({kPriorityNames.begin(), kPriorityNames.end()}));
  for (const Node& model : node["models"].items()) tenant.models.push_back({model.text(), model.place()});
  for (const Node& pool : node["pools"].items()) tenant.pools.push_back({pool.text(), pool.place()});
  tenant.quota = read_quota(node["limits"], tenant_holder(name));
  return tenant;
}

Tenancy read_tenancy(const Node& root, const std::string& folder) {
  Tenancy tenancy;
  root["secret"].read(tenancy.secret);
  read_identity(root["identity"], folder, tenancy);
  root["require_salts"].read(tenancy.requires_salts);
  std::set<TenantId> ids;
  for (const Node& node : root["tenants"].items()) {
    const Tenant& tenant = tenancy.tenants.emplace_back(read_tenant(node));
    if (!ids.insert(tenant.id).second)
      node["name"].reject("this name, or one with the same hash, is used already", "change it");
    if (ids.size() > kMostTenants)
      node.reject(concat("there are over ", kMostTenants, " tenants"), "use `scope: user` for a tenant's users");
    for (const Node& key : node["api_keys"].items()) tenancy.keys.add(key, ids.size() - 1);
  }
  if (ids.empty() && root["identity"].is_set() && !(root["database"].is_set() && root["secret"].is_set()))
    root["identity"].reject("there are no tenants for it to name", "list them under `tenants`");
  if (ids.empty() &&
      std::ranges::any_of(root.members(), [](const Node& node) { return fold_name(node.key()) == "tenants"; }))
    root["tenants"].reject("the list of tenants is empty, which would let everyone in", "list one, or remove the key");
  if (ids.empty()) return tenancy;
  if (tenancy.secret.empty())
    root["tenants"].reject("tenants need a secret for their cache salts",
                           "add `secret: ${RECKON_SECRET}`, made with: openssl rand -hex 32");
  if (tenancy.secret.size() < kSafeSecretBytes)
    log::warn("the secret is short enough to guess; make one with: openssl rand -hex 32");
  tenancy.index_tenants();
  return tenancy;
}

Admin read_admin_tokens(const Node& list) {
  Admin admin;
  for (const Node& node : list.items()) {
    node.allow({"name", "token", "scope"});
    admin.keys.add(node.require("token", "add one, like ${ADMIN_TOKEN}"), admin.tokens.size());
    admin.tokens.push_back({node.require("name", "add a name for the audit log").text(),
                            node.require("scope", "add `read` or `operate`").choice({"read", "operate"}) == 1});
  }
  return admin;
}

}  // namespace reckon::config
