#include "admin/resources.h"

#include "admin/keys.h"
#include "admin/past_request.h"
#include "admin/tenants.h"
#include "usage/report.h"

namespace reckon::admin {
namespace {

request::Answer report_usage(ResourceCall& call) {
  const std::string format = lower(call.parameter("format"));
  if (!format.empty() && format != "json" && format != "csv")
    fail(Fault::kBadInput, "there is no format " + quote(format), "", "use json or csv");
  usage::Report report(
      {call.parameter("by"), call.parameter("since"), call.parameter("until"), call.parameter("tenant")});
  call.router.database.read([&](store::Database& database) { report.read(database); });
  if (format != "csv") return request::json_answer(200, report.json());
  return {200, {"content-type", "text/csv; charset=utf-8"}, report.csv()};
}

constexpr Resource kResources[] = {
    {"GET", "keys", "keys", "List the keys in the database, optionally of a `tenant`", list_keys},
    {"POST", "keys", "create-key", "Make a key for a `tenant`, with a `name`, and show it this once", create_key},
    {"POST", "keys/*/rotate", "rotate-key", "Replace a key's secret; the old one works for `grace` seconds",
     rotate_key},
    {"POST", "keys/*/expire", "expire-key", "Set when a key `expires`, by default now", expire_key},
    {"DELETE", "keys/*", "revoke-key", "End a key for good", revoke_key},
    {"POST", "tenants", "set-tenant", "Add a tenant to the database, or replace its settings", set_tenant},
    {"DELETE", "tenants/*", "remove-tenant", "Remove a tenant from the database, and revoke its keys", remove_tenant},
    {"GET", "usage", "usage", "Sum the usage `by` tenant, key, model or day, from `since` to `until`", report_usage},
    {"GET", "requests/*", "request", "Say why a past request thought, and where it went", explain_past_request},
};

}  // namespace

std::string ResourceCall::parameter(std::string_view name) const {
  for (const std::string_view pair : split(query, '&')) {
    if (!pair.starts_with(concat(name, '='))) continue;
    std::string value(pair.substr(name.size() + 1));
    std::ranges::replace(value, '+', ' ');
    return percent_decoded(value);
  }
  return "";
}

std::span<const Resource> admin_resources() { return kResources; }

const Resource* find_resource(std::string_view method, std::string_view path, std::string& id) {
  const std::vector<std::string_view> given = split(path, '/');
  const auto* found = std::ranges::find_if(kResources, [&](const Resource& resource) {
    const auto fits = [](std::string_view wanted, std::string_view part) { return wanted == "*" || wanted == part; };
    return resource.method == method && std::ranges::equal(split(resource.path, '/'), given, fits);
  });
  if (found == std::end(kResources)) return nullptr;
  if (given.size() > 1) id = percent_decoded(given[1]);
  return found;
}

}  // namespace reckon::admin
