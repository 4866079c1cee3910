#include "admin/access.h"

#include "base/text.h"
#include "tenants/identity.h"

namespace reckon::admin {

Result<std::string> authorize(const config::Admin& admin, const HostPort& listen, const net::Head& head,
                              bool operates) {
  const std::string_view host = head.get("host");
  const std::string_view origin = head.get("origin");
  const std::string_view site = head.get("sec-fetch-site");
  if ((!origin.empty() && origin != concat("http://", host) && origin != concat("https://", host)) ||
      (!site.empty() && site != "same-origin" && site != "none")) {
    return Error{Fault::kForbidden, "another site's page cannot use the admin API", "",
                 "open the dashboard on the admin port itself"};
  }
  if (!admin.tokens.empty()) {
    const auto index = admin.keys.find(tenants::bearer_of(head));
    if (!index)
      return Error{Fault::kBadKey, "the admin API needs a token", "",
                   "send one of admin.tokens as `Authorization: Bearer TOKEN`"};
    if (operates && !admin.tokens[*index].may_operate)
      return Error{Fault::kForbidden, "this token may only read", "", "use one whose scope is operate"};
    return admin.tokens[*index].name;
  }
  if (!is_loopback(listen.host))
    return Error{Fault::kForbidden, "the admin API is closed", "its port is not on loopback, and there are no tokens",
                 "add admin.tokens"};
  // A page can have its own name resolve to loopback, and would then count as the same origin.
  const Result<Url> asked = parse_url(concat("http://", host));
  if (!asked || !is_loopback(asked->address.host))
    return Error{Fault::kForbidden, "without tokens, the admin API answers only to localhost", "",
                 "use that name, or add admin.tokens"};
  return std::string("local");
}

}  // namespace reckon::admin
