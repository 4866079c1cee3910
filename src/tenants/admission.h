// One request's tenant: who it is, its place within the limits, and what keeps it apart from the others.
#pragma once

#include "api/request_body.h"
#include "decision/decision.h"
#include "store/overrides.h"
#include "tenants/cache_scope.h"
#include "tenants/identity.h"
#include "tenants/quotas.h"
#include "usage/ledger.h"

namespace reckon::tenants {

class Admission {
 public:
  // The caller's tenant must outlast it.
  Admission(Quotas& quotas, const store::OperatorOverrides& overrides, const config::Tenancy& tenancy, Caller caller);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { settle({}); }

  [[nodiscard]] bool has_tenant() const { return caller_.tenant != nullptr; }
  [[nodiscard]] const Key* key() const { return caller_.key.get(); }
  [[nodiscard]] bool is_bound_to_models() const {
    return has_tenant() && (!caller_.tenant->models.empty() || (caller_.key && !caller_.key->models.empty()));
  }
  [[nodiscard]] double weight() const { return has_tenant() ? caller_.tenant->weight : 1; }

  std::optional<Quotas::Refusal> open(const api::Route& route, Instant now);  // Before the body is read.
  [[nodiscard]] std::optional<Quotas::Refusal> check_budgets(const usage::Ledger& ledger, WallTime now) const;
  // A background response ends without Reckon, so only its stated limit on output can be charged.
  [[nodiscard]] std::optional<Error> check_background(const api::View& view) const;
  std::optional<Quotas::Refusal> charge(const api::View& view, Instant now);
  // What the request really took: the usage of the call that answered it, or else estimates. Empty if it ran no model.
  [[nodiscard]] Usage usage_of(const Decision& decision) const;
  void settle(const Usage& usage);

  // Reads the user, workflow and salt that the client names. Call it before any of them is masked.
  void read_scope(const net::Head& head, const api::RequestBody& body);
  [[nodiscard]] const CacheScope& cache_scope() const { return cache_scope_; }
  [[nodiscard]] bool owns_response(std::string_view id) const;

  // Whether an operator has forgotten the tenant since the salt was derived.
  [[nodiscard]] bool was_forgotten() const { return has_tenant() && epochs_ != read_epochs(); }
  void derive_cache_scope();

 private:
  using Epochs = std::array<std::string, 2>;  // Of the cache's owner, and of the tenant.

  struct Limit {
    const config::Quota* quota = nullptr;
    bool is_open = false;
    size_t charged = 0;
  };

  [[nodiscard]] Epochs read_epochs() const;

  Quotas& quotas_;
  const store::OperatorOverrides& overrides_;
  const config::Tenancy& tenancy_;
  Caller caller_;
  std::array<Limit, 2> limits_;  // The key's, and the tenant's.
  bool spends_tokens_ = true;
  size_t prompt_tokens_ = 0;  // An estimate.
  size_t reserved_output_ = 0;

  std::string user_or_workflow_;
  std::string clients_salt_;
  bool stores_response_ = false;
  Epochs epochs_;
  CacheScope cache_scope_;
};

}  // namespace reckon::tenants
