#include "tenants/admission.h"

#include "base/text.h"

namespace reckon::tenants {

std::optional<Quotas::Refusal> Admission::open(const api::Route& route, Instant now) {
  spends_tokens_ = !route.runs_no_model();
  if (!has_tenant()) return std::nullopt;
  auto refusal = quotas_.open(*caller_.tenant, now, spends_tokens_);
  is_open_ = !refusal;
  return refusal;
}

std::optional<Error> Admission::check_background(const api::View& view) const {
  if (!has_tenant() || !view.runs_in_background) return std::nullopt;
  if (caller_.tenant->concurrency > 0) {
    return Error{Fault::kBadInput, "this tenant cannot use `background`",
                 "its limit on requests at a time could not be kept", "leave `background` out"};
  }
  if (caller_.tenant->tokens_per_minute > 0 && view.output_limit == SIZE_MAX) {
    return Error{Fault::kBadInput, "a background response needs `max_output_tokens`",
                 "that many tokens are charged to the tenant's limit", "set it, or leave `background` out"};
  }
  return std::nullopt;
}

std::optional<Quotas::Refusal> Admission::charge(const api::View& view, Instant now) {
  if (!has_tenant()) return std::nullopt;
  if (!spends_tokens_) return quotas_.charge(*caller_.tenant, std::nullopt, now);
  const size_t reserved = view.runs_in_background && view.output_limit != SIZE_MAX ? view.output_limit : 0;
  auto refusal = quotas_.charge(*caller_.tenant, view.prompt_tokens + reserved, now);
  if (refusal) return refusal;
  charged_prompt_ = view.prompt_tokens;
  reserved_output_ = reserved;
  return std::nullopt;
}

void Admission::settle(const Decision* decision) {
  if (!std::exchange(is_open_, false)) return;
  const auto prompt = static_cast<int64_t>(charged_prompt_);
  const auto reserved = static_cast<int64_t>(reserved_output_);
  int64_t used = 0;
  if (spends_tokens_ && decision != nullptr && decision->call().attempts > 0) {
    const bool was_taken = decision->status < 300 || decision->outcome == Outcome::kClientLeft;
    const bool is_unfinished = reserved > 0 && was_taken && decision->call().usage.output.value_or(0) == 0;
    used = is_unfinished ? prompt + reserved
                         : decision->call().usage.input.value_or(prompt) +
                               decision->call().usage.output.value_or(decision->call().events);
  }
  quotas_.release(*caller_.tenant, static_cast<double>(used - prompt - reserved));
}

void Admission::read_scope(const net::Head& head, const api::RequestBody& body) {
  if (!has_tenant()) return;
  const json::Value root = body.root();
  if (caller_.tenant->scope == config::SaltScope::kWorkflow) user_or_workflow_ = head.get("x-workflow-id");
  if (caller_.tenant->scope == config::SaltScope::kUser) {
    // A user whom the client names cannot pass for one who was vouched for.
    const std::string_view named = head.get("x-user-id");
    user_or_workflow_ = caller_.user.empty() ? concat("named ", named, ' ', root["user"].string(), ' ',
                                                      root["metadata"]["user_id"].string())
                                             : "known " + caller_.user;
  }
  clients_salt_ = root["cache_salt"].string();
  stores_response_ = body.route().name == "responses";
  derive_cache_scope();
}

Admission::Epochs Admission::read_epochs() const {
  return {overrides_.get("epoch/" + caller_.tenant->cache_owner()),
          overrides_.get("epoch/tenant/" + caller_.tenant->name)};
}

void Admission::derive_cache_scope() {
  const config::Tenant& tenant = *caller_.tenant;
  epochs_ = read_epochs();
  cache_scope_.salt = derive_salt(tenancy_.secret, tenant.cache_owner(), epochs_[0], user_or_workflow_, clients_salt_);
  if (stores_response_) cache_scope_.response_id = make_response_id(tenancy_.secret, tenant.name, epochs_[1]);
}

bool Admission::owns_response(std::string_view id) const {
  return !has_tenant() || is_response_of(id, tenancy_.secret, caller_.tenant->name, epochs_[1]);
}

}  // namespace reckon::tenants
