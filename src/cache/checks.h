// How often each tenant's similar hits were wrong, and the threshold that keeps that within `cache.max_wrong`.
// Safe to use from many threads.
#pragma once

#include <mutex>
#include <unordered_map>

#include "base/ids.h"
#include "config/cache.h"

namespace reckon::cache {

class Checks {
 public:
  struct Verdict {
    double threshold;  // Above 1 while no similar hit is served.
    double rate;       // The share of the candidates that is to be checked.
    size_t checked;    // These two count the recent checks of hits that the threshold lets through.
    size_t wrong;
  };

  void add(TenantId tenant, float score, bool was_wrong);
  [[nodiscard]] Verdict verdict(TenantId tenant, const config::Cache& settings) const;
  void forget(TenantId tenant);

 private:
  struct Check {
    float score;
    bool was_wrong;
    uint32_t number;
  };
  struct History {
    std::vector<Check> recent;  // By rising score.
    uint32_t count = 0;
  };

  mutable std::mutex mutex_;
  std::unordered_map<TenantId, History> by_tenant_;
};

}  // namespace reckon::cache
