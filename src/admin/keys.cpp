#include "admin/keys.h"

#include "admin/tenants.h"
#include "base/crypto.h"
#include "config/yaml.h"
#include "tenants/tables.h"

namespace reckon::admin {
namespace {

constexpr size_t kMostKeys = 1'000'000;
constexpr size_t kKeysPerPage = 1000;
constexpr size_t kLongestGrace = 30 * kSecondsPerDay;

std::string new_secret() { return concat(tenants::kKeyPrefix, random_hex(24)); }

int64_t expiry_in(const config::Node& node) {
  const std::optional<int64_t> time = parse_time(node.text());
  if (!time) node.reject(quote(node.text()) + " is not a time", "write it like 2027-03-04T10:15:00Z");
  return std::max<int64_t>(*time, 1);
}

void write_key(json::Writer& out, const tenants::Key& key, const usage::Ledger& ledger) {
  out.field("id", key.id).field("tenant", key.tenant).field("name", key.name);
  out.field("state", key.has_expired(unix_time()) ? "expired" : "active").field("created", format_time(key.created));
  if (key.expires != 0) out.field("expires", format_time(key.expires));
  if (!key.models.empty()) out.array("models", key.models);
  write_quota(out, key.quota, ledger);
}

void change_key(ResourceCall& call, const std::function<bool(store::Database&)>& change) {
  bool exists = false;
  if (call.router.ledger.is_on)
    call.router.database.change([&](store::Database& database) { exists = change(database); });
  if (!exists) fail(Fault::kNotFound, "there is no such key", "", "name one by its id, as the list of keys gives it");
}

request::Answer answer_for_key(const ResourceCall& call, std::string_view name, std::string_view value) {
  return request::json_answer(
      200, json::Writer().begin_object().field("id", call.id).field(name, value).end_object().take());
}

}  // namespace

request::Answer list_keys(ResourceCall& call) {
  const std::string tenant = call.parameter("tenant");
  json::Writer out;
  out.begin_object().key("keys").begin_array();
  size_t count = 0;
  std::string last;
  call.router.directory.for_each_key(call.parameter("after"), [&](const tenants::Key& key) {
    if (!tenant.empty() && key.tenant != tenant) return true;
    if (++count > kKeysPerPage) return false;
    write_key(out.begin_object(), key, call.router.ledger);
    out.end_object();
    last = key.id;
    return true;
  });
  out.end_array();
  if (count > kKeysPerPage) out.field("after", last);
  return request::json_answer(200, out.end_object().take());
}

request::Answer create_key(ResourceCall& call) {
  const config::Node given = config::Node::from_json(call.body, "the key");
  given.allow({"tenant", "name", "expires", "models", "limits"});
  const std::string secret = new_secret();
  tenants::Key key{.id = "key_" + random_hex(8),
                   .tenant = given.require("tenant", "name the tenant whose key it is").text(),
                   .name = plain_name(given.require("name", "add a name that says what it is for")),
                   .hash = sha256(secret),
                   .created = unix_time(),
                   .expires = given["expires"].is_set() ? expiry_in(given["expires"]) : 0};
  tenants::read_key_settings(call.body, key);

  const auto snapshot = call.router.snapshot();
  const config::Tenant* tenant = snapshot->config.tenancy.named(key.tenant);
  if (tenant == nullptr)
    fail(Fault::kNotFound, "there is no tenant " + quote(key.tenant), "",
         "name one of the tenants view, or add it with set-tenant");
  for (const config::Node& model : given["models"].items()) check_model(model, snapshot->catalog_for(tenant->id));
  if (call.router.directory.key_count() >= kMostKeys)
    fail(Fault::kBadInput, concat("there are ", kMostKeys, " keys already"), "", "revoke some");

  call.router.database.change(
      [&](store::Database& database) { tenants::insert_key(database, key, std::string(call.body.raw())); });
  call.id = key.id;
  json::Writer out;
  write_key(out.begin_object().field("key", secret), key, call.router.ledger);
  return request::json_answer(200, out.end_object().take());
}

request::Answer rotate_key(ResourceCall& call) {
  const config::Node given = config::Node::from_json(call.body, "the rotation");
  given.allow({"grace"});
  size_t grace = 0;
  given["grace"].read(grace, 0, kLongestGrace);
  const std::string secret = new_secret();
  const int64_t old_until = grace > 0 ? unix_time() + static_cast<int64_t>(grace) : 0;
  change_key(call, [&](store::Database& database) {
    return tenants::replace_secret(database, call.id, sha256(secret), old_until);
  });
  return answer_for_key(call, "key", secret);
}

request::Answer expire_key(ResourceCall& call) {
  const config::Node given = config::Node::from_json(call.body, "the expiry");
  given.allow({"expires"});
  const int64_t expires = given["expires"].is_set() ? expiry_in(given["expires"]) : unix_time();
  change_key(call, [&](store::Database& database) { return tenants::set_expiry(database, call.id, expires); });
  return answer_for_key(call, "expires", format_time(expires));
}

request::Answer revoke_key(ResourceCall& call) {
  change_key(call, [&](store::Database& database) { return tenants::revoke_key(database, call.id); });
  return answer_for_key(call, "state", "revoked");
}

}  // namespace reckon::admin
