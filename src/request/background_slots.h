// Limits how many requests have background calls under way. Safe to use from many threads.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "base/ids.h"

namespace reckon::request {

class BackgroundSlots {
 public:
  static constexpr size_t kMost = 256;
  static constexpr size_t kMostForATenant = 64;

  [[nodiscard]] bool try_take(TenantId tenant) {
    const std::lock_guard lock(mutex_);
    if (is_closed_ || taken_ == kMost || by_tenant_[tenant] == kMostForATenant) return false;
    ++by_tenant_[tenant];
    ++taken_;
    return true;
  }

  void give_back(TenantId tenant) {
    const std::lock_guard lock(mutex_);
    if (--by_tenant_[tenant] == 0) by_tenant_.erase(tenant);
    --taken_;
  }

  void close() { is_closed_ = true; }  // The calls under way then stop soon.
  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] size_t taken() const { return taken_; }

 private:
  std::mutex mutex_;
  std::map<TenantId, size_t> by_tenant_;
  std::atomic<size_t> taken_ = 0;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace reckon::request
