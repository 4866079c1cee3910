#include "tenants/admission.h"

#include "base/text.h"

namespace reckon::tenants {

Admission::Admission(Quotas& quotas, const store::OperatorOverrides& overrides, const config::Tenancy& tenancy,
                     Caller caller)
    : quotas_(quotas), overrides_(overrides), tenancy_(tenancy), caller_(std::move(caller)) {
  if (caller_.key) limits_[0].quota = &caller_.key->quota;
  if (has_tenant()) limits_[1].quota = &caller_.tenant->quota;
}

std::optional<Quotas::Refusal> Admission::open(const api::Route& route, Instant now) {
  spends_tokens_ = !route.runs_no_model();
  for (Limit& limit : limits_) {
    if (limit.quota == nullptr) continue;
    if (auto refusal = quotas_.open(*limit.quota, now, spends_tokens_)) return refusal;
    limit.is_open = true;
  }
  return std::nullopt;
}

std::optional<Quotas::Refusal> Admission::check_budgets(const usage::Ledger& ledger, WallTime now) const {
  std::optional<Quotas::Refusal> longest;
  for (const Limit& limit : limits_) {
    if (!spends_tokens_ || limit.quota == nullptr || !limit.quota->budget) continue;
    const config::Budget& budget = *limit.quota->budget;
    if (ledger.spent(limit.quota->holder, budget.period, day_of(now)).share_of(budget) < 1) continue;
    const int64_t renewal = first_day_after(budget.period, day_of(now)) * kSecondsPerDay;
    const auto wait = static_cast<int>(renewal - unix_time(now));
    if (longest && longest->retry_after > wait) continue;
    const std::string_view period = kPeriodNames[static_cast<size_t>(budget.period)];
    longest = {{Fault::kOverBudget, concat("the ", limit.quota->kind(), "'s budget for the ", period, " is spent"),
                "it renews at " + format_time(renewal), "wait until then, or ask for a larger one"},
               wait};
  }
  return longest;
}

std::optional<Error> Admission::check_background(const api::View& view) const {
  for (const Limit& limit : limits_) {
    if (limit.quota == nullptr || !view.runs_in_background) continue;
    const config::Quota& quota = *limit.quota;
    if (quota.concurrency > 0) {
      return Error{Fault::kBadInput, concat("this ", quota.kind(), " cannot use `background`"),
                   "its limit on requests at a time could not be kept", "leave `background` out"};
    }
    if ((quota.tokens_per_minute > 0 || quota.budget) && view.output_limit == SIZE_MAX) {
      return Error{Fault::kBadInput, "a background response needs `max_output_tokens`",
                   concat("that many tokens are charged to the ", quota.kind(), "'s limit"),
                   "set it, or leave `background` out"};
    }
  }
  return std::nullopt;
}

std::optional<Quotas::Refusal> Admission::charge(const api::View& view, Instant now) {
  prompt_tokens_ = view.prompt_tokens;
  reserved_output_ = view.runs_in_background && view.output_limit != SIZE_MAX ? view.output_limit : 0;
  const auto tokens = spends_tokens_ ? std::optional(prompt_tokens_ + reserved_output_) : std::nullopt;
  for (Limit& limit : limits_) {
    if (limit.quota == nullptr) continue;
    if (auto refusal = quotas_.charge(*limit.quota, tokens, now)) return refusal;
    limit.charged = tokens.value_or(0);
  }
  return std::nullopt;
}

Usage Admission::usage_of(const Decision& decision) const {
  if (decision.cache.served) return *decision.cache.served;
  if (!spends_tokens_ || decision.call().attempts == 0) return {};
  Usage usage = decision.call().usage;
  if (reserved_output_ > 0 && decision.was_taken() && usage.output.value_or(0) == 0)
    return {prompt_tokens_, reserved_output_};
  if (!usage.input) usage.input = prompt_tokens_;
  if (!usage.output) usage.output = decision.call().events;
  return usage;
}

void Admission::settle(const Usage& usage) {
  const auto used = static_cast<double>(usage.input.value_or(0) + usage.output.value_or(0));
  for (Limit& limit : limits_) {
    if (std::exchange(limit.is_open, false)) quotas_.release(*limit.quota, used - static_cast<double>(limit.charged));
  }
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
  const config::Tenant& tenant = *caller_.tenant;
  return {overrides_.get("epoch/" + tenant.cache_owner()) + (tenant.group.empty() ? tenant.nonce : ""),
          overrides_.get("epoch/tenant/" + tenant.name) + tenant.nonce};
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
