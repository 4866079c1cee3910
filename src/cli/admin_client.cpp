#include "cli/admin_client.h"

#include "admin/api.h"
#include "base/file.h"
#include "base/hash.h"
#include "net/fetch.h"

namespace reckon::cli {

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text)
    is_letter(c) || is_digit(c) ? append(encoded, c)
                                : append(encoded, '%', hex(static_cast<unsigned char>(c)).substr(14));
  return encoded;
}

std::string ask_admin(const AdminPort& port, std::string_view command, const AdminCall& call) {
  std::string target = concat(admin::kAdminApi, call.path);
  for (char separator = '?'; const auto& [name, value] : call.query) {
    if (!value.empty()) append(target, std::exchange(separator, '&'), name, '=', percent_encoded(value));
  }
  const Result<HostPort> address = parse_host_port(port.address);
  const Url url = address ? Url{.address = *address} : parse_url(port.address).or_throw();
  if (!url.tls && !port.ca_file.empty())
    fail(Fault::kBadInput, "--ca-file is given, but --admin has no TLS", "", "write --admin like https://HOST:PORT");
  net::FetchRequest wanted{url,
                           url.tls ? net::make_client_tls(port.ca_file) : nullptr,
                           std::string(call.method),
                           target,
                           {"content-type", "application/json"},
                           call.body,
                           10min};
  if (const std::string token = environment("RECKON_ADMIN_TOKEN"); !token.empty())
    wanted.headers.add("authorization", "Bearer " + token);
  net::FetchResult reply = net::fetch_now(wanted);
  const auto document = json::Document::parse(reply.body);
  if (reply.status != 200 || (!document && call.query.empty())) {
    // The router's own message has its remedy.
    const std::string message = document ? document->root()["error"]["message"].string() : "";
    std::string remedy = message.empty() ? "check that --admin is the router's admin port" : "";
    if (reply.status == 401 || reply.status == 403) remedy = "check RECKON_ADMIN_TOKEN";
    if (reply.status == 0)
      remedy = "check --admin; a port with TLS needs https://HOST:PORT, and --ca-file for a private authority";
    fail(Fault::kUpstream, concat("`reckon ", command, "` failed"), message.empty() ? reply.problem() : message,
         remedy);
  }
  return std::move(reply.body);
}

}  // namespace reckon::cli
