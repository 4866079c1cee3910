// Divides limits.buffered_total, so that neither one tenant nor callers without a key can take all of it.
#pragma once

#include <mutex>
#include <unordered_map>

#include "base/budget.h"
#include "base/ids.h"

namespace reckon::tenants {

class BufferShares {
 public:
  explicit BufferShares(ByteBudget& total) : total_(total), refused_(total) {}

  void set_limit(size_t bytes) {
    total_.set_limit(bytes);
    refused_.set_limit(bytes / kRefusedFraction);
  }

  // For the bodies that are read only to keep their connections usable: of refused requests and of preflights.
  ByteBudget& of_refused() { return refused_; }

  ByteBudget& of(TenantId tenant) {
    const std::lock_guard lock(mutex_);
    return by_tenant_.try_emplace(tenant, total_).first->second;
  }

 private:
  static constexpr size_t kRefusedFraction = 16;

  ByteBudget& total_;
  ByteBudget refused_;
  std::mutex mutex_;
  std::unordered_map<TenantId, ByteBudget> by_tenant_;  // One for each tenant that has ever sent a request.
};

}  // namespace reckon::tenants
