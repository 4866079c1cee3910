// One request's tenant: who it is, its place within the limits, and what keeps it apart from the others.
#pragma once

#include "policy/identity.h"
#include "router/payload.h"
#include "router/router.h"

namespace reckon::router {

class Admission {
 public:
  // The caller's tenant must outlast it.
  Admission(Router& router, const config::Tenancy& tenancy, policy::Caller caller)
      : router_(router), tenancy_(tenancy), caller_(std::move(caller)) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() { settle(nullptr, 0); }

  [[nodiscard]] bool has_tenant() const { return caller_.tenant != nullptr; }
  [[nodiscard]] double weight() const { return has_tenant() ? caller_.tenant->weight : 1; }

  std::optional<policy::Quotas::Refusal> admit(size_t prompt_tokens, Instant now);
  // Charges what the request really took. `events` stands in for a stream's output that was not counted.
  void settle(const Decision* decision, size_t events);

  [[nodiscard]] Separation separation(const net::Head& head, const Payload& payload) const;
  [[nodiscard]] bool owns_response(std::string_view id) const;

 private:
  Router& router_;
  const config::Tenancy& tenancy_;
  policy::Caller caller_;
  std::optional<size_t> charged_;
};

}  // namespace reckon::router
