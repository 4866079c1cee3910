// Turns a trace into the requests of one run. Times are in seconds.
#pragma once

#include "base/hash.h"
#include "base/ids.h"
#include "sim/simulation.h"

namespace reckon::sim {

struct Job {
  double arrival;
  const TracedRequest* request;
  uint64_t scope;
  bool is_scored;
  TenantId tenant = TenantId::kAnonymous;
  const std::vector<TracedRequest>* session = nullptr;
  uint64_t user_seed = 0;  // So that each user plays the same sessions under every policy.
};

class Workload {
 public:
  Workload(const Trace& trace, const Scenario& scenario);

  [[nodiscard]] std::vector<Job> first_jobs();
  // What its user sends next, if anything.
  [[nodiscard]] std::optional<Job> after(const Job& job, double now) const;
  [[nodiscard]] std::vector<Block> blocks(const Job& job) const;
  [[nodiscard]] double end() const { return end_; }

 private:
  void add_arrivals(double rate, size_t copies, TenantId tenant, std::vector<Job>& jobs);
  [[nodiscard]] Job start_session(uint64_t user_seed, double time) const;

  const Trace& trace_;
  const Scenario& scenario_;
  Random random_;
  double end_;
};

}  // namespace reckon::sim
