#include "admin/actions.h"
#include "admin/api.h"
#include "admin/views.h"
#include "base/file.h"
#include "cli/commands.h"
#include "json/document.h"
#include "json/writer.h"
#include "net/fetch.h"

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
    append(help, "  ", name, std::string(13 - name.size(), ' '), summary, "\n");
  };
  for (const admin::View& view : admin::admin_views()) add(view.name, view.summary);
  help += "Actions:\n";
  for (const admin::Action& action : admin::admin_actions()) add(action.name, action.summary);
  return help;
}

int admin(const AdminOptions& options) {
  std::vector<std::string> names;
  for (const admin::View& view : admin::admin_views()) names.emplace_back(view.name);
  const bool is_view = std::ranges::count(names, options.what) > 0;
  for (const admin::Action& action : admin::admin_actions()) names.emplace_back(action.name);
  if (std::ranges::count(names, options.what) == 0)
    fail(Fault::kBadInput, "there is no view or action " + quote(options.what), "", suggest(options.what, names));
  if (!is_view && options.target.empty())
    fail(Fault::kBadInput, options.what + " needs a target", "", "name the tenant, replica or rollout after it");
  const Result<HostPort> address = parse_host_port(options.address);
  const Url url = address ? Url{.address = *address} : parse_url(options.address).or_throw();
  if (!url.tls && !options.ca_file.empty())
    fail(Fault::kBadInput, "--ca-file is given, but --admin has no TLS", "", "write --admin like https://HOST:PORT");
  net::FetchRequest wanted{url,
                           url.tls ? net::make_client_tls(options.ca_file) : nullptr,
                           is_view ? "GET" : "POST",
                           concat(admin::kAdminApi, options.what),
                           {"content-type", "application/json"},
                           is_view ? "" : request_of(options),
                           10min};
  if (const std::string token = environment("RECKON_ADMIN_TOKEN"); !token.empty())
    wanted.headers.add("authorization", "Bearer " + token);
  const net::FetchResult reply = net::fetch_now(wanted);
  const auto document = json::Document::parse(reply.body);
  if (reply.status != 200 || !document) {
    // The router's own message has its remedy.
    const std::string message = document ? document->root()["error"]["message"].string() : "";
    std::string remedy = message.empty() ? "check that --admin is the router's admin port" : "";
    if (reply.status == 401 || reply.status == 403) remedy = "check RECKON_ADMIN_TOKEN";
    if (reply.status == 0)
      remedy = "check --admin; a port with TLS needs https://HOST:PORT, and --ca-file for a private authority";
    fail(Fault::kUpstream, concat("`reckon admin ", options.what, "` failed"),
         message.empty() ? reply.problem() : message, remedy);
  }
  File::append_to("-").write(options.json ? reply.body + "\n" : readable(document->root()));
  return 0;
}

}  // namespace reckon::cli
