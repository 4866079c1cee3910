// Tenants' and keys' limits on requests, tokens and concurrency. Safe to use from many threads.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "base/error.h"
#include "config/quota.h"

namespace reckon::tenants {

class Quotas {
 public:
  struct Refusal {
    Error error;
    int retry_after;  // Seconds.
  };
  struct Use {
    double requests = 0;
    double tokens = 0;
    size_t open = 0;
    double spent_requests = 0;  // By all routers, and not yet come back.
    double spent_tokens = 0;
  };

  // A request is opened before its body is read, so that uploads count too, and is charged once its size is known.
  // What was opened must be released.
  std::optional<Refusal> open(const config::Quota& quota, Instant now, bool spends_tokens = true);
  // Without `tokens`, the request spends none, and passes even if none are left.
  std::optional<Refusal> charge(const config::Quota& quota, std::optional<size_t> tokens, Instant now);
  void release(const config::Quota& quota, double more_tokens);

  // For several routers, which call both in turn: what this one has used in all, and what the others have used since
  // the last call. What is given as spent raises the bucket to at least that.
  Use own_use(const config::Quota& quota, Instant now);
  void take_others_use(const config::Quota& quota, Use news, size_t others, Instant now);

 private:
  // A minute's allowance can be spent at once, and comes back evenly.
  struct Bucket {
    double requests = 0;  // Spent, and not yet come back.
    double tokens = 0;
    Instant time;
    Use own;
    size_t open_elsewhere = 0;
    size_t others = 0;
    std::array<Use, 2> reported;  // The last two times, the older first.
  };

  static std::optional<Refusal> check_rates(const config::Quota& quota, const Bucket& bucket,
                                            std::optional<size_t> tokens);
  Bucket& bucket_of(const config::Quota& quota, Instant now);

  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace reckon::tenants
