#include "request/steps/admit.h"

#include "base/text.h"

namespace reckon::request {
namespace {

Result<tenants::Caller> find_caller(const Request& request) {
  const config::Tenancy& tenancy = request.config().tenancy;
  const Arrival& arrival = request.arrival;
  if (arrival.dry_run && !tenancy.tenants.empty()) {
    const std::string& name = arrival.dry_run->tenant;
    const config::Tenant* tenant = name.empty() ? tenancy.tenants.data() : tenancy.named(name);
    if (tenant == nullptr)
      return Error{Fault::kNotFound, "there is no such tenant", "", suggest(name, tenancy.names())};
    return tenants::Caller{tenant};
  }
  if (request.is_preflight()) return tenants::Caller();
  const std::string peer = tenancy.proxy.from.empty() || !arrival.peer ? "" : arrival.peer();
  return tenants::identify(tenancy, request.router.directory, request.router.keyring, arrival.head, peer,
                           arrival.wall_time);
}

// A client may lower its tenant's priority, and never raise it.
std::optional<Answer> read_priority(Request& request, const config::Tenant* tenant) {
  using config::kPriorityNames;
  if (tenant != nullptr) request.priority = tenant->priority;
  if (const std::string_view asked = request.head().get("x-reckon-priority"); !asked.empty()) {
    const auto* name = std::ranges::find(kPriorityNames, lower(asked));
    if (name == kPriorityNames.end())
      return request.refuse({Fault::kBadInput, "x-reckon-priority is not a priority", "", "send `low` or `normal`"});
    request.priority = std::max(request.priority, static_cast<config::Priority>(name - kPriorityNames.begin()));
  }
  if (request.priority != config::Priority::kNormal)
    request.decision.priority = kPriorityNames[static_cast<size_t>(request.priority)];
  return std::nullopt;
}

bool has_no_quota(const Request& request) { return request.is_dry_run() || request.route().is_answered_by_reckon(); }

std::optional<Answer> refuse_over_limit(Request& request, const std::optional<tenants::Quotas::Refusal>& refusal) {
  if (!refusal) return std::nullopt;
  Answer answer = request.refuse(refusal->error);
  answer.headers.add("retry-after", concat(refusal->retry_after));
  if (refusal->error.fault == Fault::kOverBudget) answer.headers.add("x-should-retry", "false");
  return answer;
}

}  // namespace

std::optional<Answer> identify(Request& request) {
  auto match = api::match_route(request.head().method, request.head().target);
  if (!match) return request.refuse(match.error());
  request.match = std::move(*match);
  request.decision.route = request.route().name;

  Result<tenants::Caller> caller = find_caller(request);
  if (!caller) return request.refuse(caller.error());
  if (caller->tenant != nullptr) {
    request.decision.tenant = caller->tenant->id;
    request.decision.tenant_name = caller->tenant->name;
  }
  if (caller->key) request.decision.key = caller->key->id;
  const config::Tenant* tenant = caller->tenant;
  request.admission.emplace(request.router.quotas, request.router.overrides, request.config().tenancy,
                            std::move(*caller));
  return read_priority(request, tenant);
}

std::optional<Answer> open_quota(Request& request) {
  if (has_no_quota(request)) return std::nullopt;
  auto refusal = request.admission->open(request.route(), request.arrived);
  if (auto spent = request.admission->check_budgets(request.router.ledger, request.arrival.wall_time)) refusal = spent;
  return refuse_over_limit(request, refusal);
}

std::optional<Answer> charge_quota(Request& request) {
  if (has_no_quota(request)) return std::nullopt;
  if (request.config().audit.refuses_on_failure && request.router.audit.is_failing()) {
    return request.refuse({Fault::kNoCapacity, "the request cannot be audited", "the audit log cannot be written",
                           "make room on its disk"});
  }
  const api::View& view = request.body->view();
  if (const auto error = request.admission->check_background(view)) return request.refuse(*error);
  return refuse_over_limit(request, request.admission->charge(view, request.arrived));
}

}  // namespace reckon::request
