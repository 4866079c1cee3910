#include "router/admission.h"

namespace reckon::router {

std::optional<policy::Quotas::Refusal> Admission::admit(size_t prompt_tokens, Instant now) {
  if (!has_tenant()) return std::nullopt;
  auto refusal = router_.quotas.admit(*caller_.tenant, prompt_tokens, now);
  if (!refusal) charged_ = prompt_tokens;
  return refusal;
}

void Admission::settle(const Decision* decision, size_t events) {
  if (!charged_) return;
  const auto estimate = static_cast<int64_t>(*std::exchange(charged_, std::nullopt));
  const bool was_sent = decision != nullptr && decision->attempts > 0;
  const int64_t used =
      was_sent ? decision->usage.input.value_or(estimate) + decision->usage.output.value_or(events) : 0;
  router_.quotas.release(*caller_.tenant, static_cast<double>(used - estimate));
}

Separation Admission::separation(const net::Head& head, const Payload& payload) const {
  if (!has_tenant()) return {};
  const config::Tenant& tenant = *caller_.tenant;
  const json::Value body = payload.root();
  std::string part;
  if (tenant.scope == config::CacheScope::kWorkflow) part = head.get("x-workflow-id");
  if (tenant.scope == config::CacheScope::kUser) {
    // A user whom the client names cannot pass for one who was vouched for.
    const std::string_view named = head.get("x-user-id");
    part = caller_.user.empty()
               ? concat("named ", named, ' ', body["user"].string(), ' ', body["metadata"]["user_id"].string())
               : "known " + caller_.user;
  }
  const std::string owner = tenant.cache_owner();
  Separation separation{policy::derive_salt(tenancy_.secret, owner, router_.orders.get("epoch/" + owner), part,
                                            body["cache_salt"].string())};
  if (payload.route().name == "responses")
    separation.response_id =
        policy::make_response_id(tenancy_.secret, tenant.name, router_.orders.get("epoch/tenant/" + tenant.name));
  return separation;
}

bool Admission::owns_response(std::string_view id) const {
  return !has_tenant() || policy::is_response_of(id, tenancy_.secret, caller_.tenant->name,
                                                 router_.orders.get("epoch/tenant/" + caller_.tenant->name));
}

}  // namespace reckon::router
