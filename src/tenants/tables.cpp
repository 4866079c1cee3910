#include "tenants/tables.h"

#include "base/crypto.h"
#include "base/hash.h"
#include "base/log.h"
#include "config/yaml.h"

namespace reckon::tenants {
namespace {

using store::Database;

// A row that cannot be read is not served, since its limits could not be kept.
template <class Read>
auto read_settings(const Database::Row& row, Read read) -> decltype(read(json::Value())) {
  try {
    return read(json::Document::parse(row.cells[1]).or_throw().root());
  } catch (const Failure& failure) {
    log::warn(concat("the database's ", quote(row.cells[0]), " is left out: ", failure.what()));
    return {};
  }
}

void revoke_keys_of(Database& database, const std::string& tenant, int64_t revision) {
  database.run("UPDATE reckon_keys SET is_revoked = 1, revision = $1 WHERE tenant = $2 AND is_revoked = 0",
               {revision, tenant});
}

// `assignments` numbers its parameters from $2.
bool update_key(Database& database, const std::string& id, std::string_view assignments,
                const Database::Parameters& values) {
  size_t rows = 0;
  database.change([&](int64_t revision) {
    Database::Parameters all(values.size() + 2, revision);
    std::ranges::copy(values, all.begin() + 1);
    all.back() = id;
    rows = database.run(concat("UPDATE reckon_keys SET revision = $1, ", assignments, " WHERE id = $", all.size(),
                               " AND is_revoked = 0 RETURNING id"),
                        all);
  });
  return rows > 0;
}

}  // namespace

void read_key_settings(json::Value settings, Key& key) {
  const config::Node node = config::Node::from_json(settings, "the key");
  for (const config::Node& model : node["models"].items()) key.models.push_back(model.text());
  key.quota = config::read_quota(node["limits"], config::key_holder(key.id));
}

config::Tenant read_stored_tenant(json::Value settings) {
  const config::Node node = config::Node::from_json(settings, "the tenant");
  if (node["api_keys"].is_set()) node["api_keys"].reject("keys are made one by one", "POST to /api/v1/keys for each");
  return config::read_tenant(node);
}

Directory::Changes read_changes(Database& database, int64_t after_revision) {
  Directory::Changes changes{.is_everything = after_revision == 0};
  database.run(
      "SELECT id, settings, is_revoked, tenant, name, hash, old_hash, old_until, created, expires FROM reckon_keys "
      "WHERE revision > $1",
      {after_revision}, [&](const Database::Row& row) {
        const auto read = [&](json::Value settings) -> std::shared_ptr<const Key> {
          Key key{row.text(0), row.text(3),    row.text(4),    row.text(5),
                  row.text(6), row.integer(7), row.integer(8), row.integer(9)};
          read_key_settings(settings, key);
          return std::make_shared<Key>(std::move(key));
        };
        changes.keys.emplace_back(row.text(0), row.integer(2) == 0 ? read_settings(row, read) : nullptr);
      });
  database.run("SELECT name, settings, is_removed, nonce FROM reckon_tenants WHERE revision > $1", {after_revision},
               [&](const Database::Row& row) {
                 const auto read = [&](json::Value settings) {
                   config::Tenant tenant = read_stored_tenant(settings);
                   tenant.nonce = row.text(3);
                   tenant.id = TenantId{static_cast<uint32_t>(hash64(tenant.nonce)) | 1};
                   return std::optional(std::move(tenant));
                 };
                 changes.tenants.emplace_back(row.text(0),
                                              row.integer(2) == 0 ? read_settings(row, read) : std::nullopt);
               });
  return changes;
}

void insert_key(Database& database, const Key& key, const std::string& settings) {
  database.change([&](int64_t revision) {
    database.run("INSERT INTO reckon_keys VALUES ($1, $2, $3, $4, $5, '', 0, $6, $7, 0, $8)",
                 {key.id, key.tenant, key.name, settings, key.hash, key.created, key.expires, revision});
  });
}

bool replace_secret(Database& database, const std::string& id, const std::string& hash, int64_t old_until) {
  return update_key(database, id, "old_hash = hash, hash = $2, old_until = $3", {hash, old_until});
}

bool set_expiry(Database& database, const std::string& id, int64_t expires) {
  return update_key(database, id, "expires = $2", {expires});
}

bool revoke_key(Database& database, const std::string& id) { return update_key(database, id, "is_revoked = 1", {}); }

void put_tenant(Database& database, const std::string& name, const std::string& settings) {
  database.change([&](int64_t revision) {
    const size_t known = database.run(
        "UPDATE reckon_tenants SET settings = $1, revision = $2 WHERE name = $3 AND is_removed = 0 RETURNING name",
        {settings, revision, name});
    if (known > 0) return;
    revoke_keys_of(database, name, revision);  // A tenant that was taken out of the file has left its keys behind.
    database.run("DELETE FROM reckon_tenants WHERE name = $1", {name});
    database.run("INSERT INTO reckon_tenants VALUES ($1, $2, $3, 0, $4)", {name, settings, random_hex(16), revision});
  });
}

bool remove_tenant(Database& database, const std::string& name) {
  size_t rows = 0;
  database.change([&](int64_t revision) {
    rows = database.run(
        "UPDATE reckon_tenants SET is_removed = 1, revision = $1 WHERE name = $2 AND is_removed = 0 RETURNING name",
        {revision, name});
    if (rows > 0) revoke_keys_of(database, name, revision);
  });
  return rows > 0;
}

}  // namespace reckon::tenants
