#include "admin/actions.h"
#include "admin/resources.h"
#include "admin/views.h"
#include "base/file.h"
#include "cli/admin_client.h"
#include "json/splice.h"
#include "json/writer.h"

namespace reckon::cli {
namespace {

std::string request_of(const AdminOptions& options) {
  json::Writer out;
  out.begin_object().field("target", options.target).field("since", options.since).field("until", options.until);
  if (!options.tenant.empty()) out.field("tenant", options.tenant);
  if (!options.model.empty()) out.field("model", options.model);
  if (options.price) out.field("price", *options.price);
  if (options.weight) out.field("weight", *options.weight);
  return out.end_object().take();
}

void require_target(const AdminOptions& options) {
  if (options.target.empty())
    fail(Fault::kBadInput, options.what + " needs a target", "", "name the tenant, key, replica or rollout after it");
}

AdminCall call_for_resource(const admin::Resource& resource, const AdminOptions& options) {
  AdminCall call{resource.method, std::string(resource.path)};
  const size_t star = call.path.find('*');
  if (star != std::string::npos || resource.method != "GET") require_target(options);
  if (star != std::string::npos) call.path.replace(star, 1, percent_encoded(options.target));
  if (resource.method == "GET" && star == std::string::npos) {
    call.query = {{"tenant", options.target.empty() ? options.tenant : options.target},
                  {"since", options.since},
                  {"until", options.until},
                  {"after", options.after}};
  }
  if (resource.method != "POST") return call;
  const auto settings = json::Document::parse(options.settings);
  if (!settings || !settings->root().is_object())
    fail(Fault::kBadInput, "--settings is not a JSON object", "", R"(write it like '{"limits": {"concurrency": 4}}')");
  json::Splice body(*settings);
  if (star == std::string::npos) body.set(resource.path == "keys" ? "tenant" : "name", json::quoted(options.target));
  if (!options.name.empty() && resource.path == "keys") body.set("name", json::quoted(options.name));
  if (!options.expires.empty()) body.set("expires", json::quoted(options.expires));
  if (options.grace) body.set("grace", concat(*options.grace));
  call.body = body.text();
  return call;
}

AdminCall call_for(const AdminOptions& options) {
  std::vector<std::string> names;
  for (const admin::View& view : admin::admin_views()) {
    if (names.emplace_back(view.name) == options.what) return {"GET", options.what};
  }
  for (const admin::Resource& resource : admin::admin_resources()) {
    if (names.emplace_back(resource.name) == options.what) return call_for_resource(resource, options);
  }
  for (const admin::Action& action : admin::admin_actions()) names.emplace_back(action.name);
  if (std::ranges::count(names, options.what) == 0)
    fail(Fault::kBadInput, "there is no view or action " + quote(options.what), "", suggest(options.what, names));
  require_target(options);
  return {"POST", options.what, {}, request_of(options)};
}

// A line for each item of a list, and for each other member.
std::string readable(json::Value reply) {
  std::string out;
  for (const auto [key, value] : reply.members()) {
    append(out, key.string(), ":", value.has_children() && value.is_array() ? "" : concat(" ", value.raw()), "\n");
    for (const json::Value item : value.items()) append(out, "  ", item.raw(), "\n");
  }
  return out;
}

}  // namespace

std::string admin_help() {
  std::string help = "Views:\n";
  const auto add = [&](std::string_view name, std::string_view summary) {
    append(help, "  ", name, std::string(15 - name.size(), ' '), summary, "\n");
  };
  for (const admin::View& view : admin::admin_views()) add(view.name, view.summary);
  help += "Actions:\n";
  for (const admin::Action& action : admin::admin_actions()) add(action.name, action.summary);
  help += "Keys, tenants and records:\n";
  for (const admin::Resource& resource : admin::admin_resources()) add(resource.name, resource.summary);
  return help;
}

int admin(const AdminOptions& options) {
  const std::string reply = ask_admin(options.port, "admin " + options.what, call_for(options));
  File::append_to("-").write(options.json ? reply + "\n" : readable(json::Document::parse(reply).or_throw().root()));
  return 0;
}

}  // namespace reckon::cli
