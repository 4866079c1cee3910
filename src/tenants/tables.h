// The keys and tenants in the database. Each of these throws a Failure.
#pragma once

#include "json/document.h"
#include "store/database.h"
#include "tenants/directory.h"

namespace reckon::tenants {

// `settings` has a key's `models` and `limits`, or all that a tenant has in the configuration file but keys.
void read_key_settings(json::Value settings, Key& key);
config::Tenant read_stored_tenant(json::Value settings);

Directory::Changes read_changes(store::Database& database, int64_t after_revision);

// Each is one transaction. Those that give a bool give false if there is no such key or tenant.
void insert_key(store::Database& database, const Key& key, const std::string& settings);
bool replace_secret(store::Database& database, const std::string& id, const std::string& hash, int64_t old_until);
bool set_expiry(store::Database& database, const std::string& id, int64_t expires);
bool revoke_key(store::Database& database, const std::string& id);
void put_tenant(store::Database& database, const std::string& name, const std::string& settings);
bool remove_tenant(store::Database& database, const std::string& name);  // Its keys are revoked.

}  // namespace reckon::tenants
