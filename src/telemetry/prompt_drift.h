// Notices tools and system prompts that are nearly the same from request to request, but not quite, which costs the
// cache of all that follows. It keeps hashes of words, keyed by the cache salt, and no text. Safe to use from many
// threads.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "api/view.h"
#include "base/limits.h"
#include "base/lru.h"

namespace reckon::telemetry {

struct Drift {
  std::string tenant;
  std::string id;
  std::string_view part;  // "tools" or "system".
  bool is_reordered = false;
  size_t offset = 0;  // In bytes of that part's JSON, where it last first differed.
  size_t variants = 0;
  size_t lost_tokens = 0;
};

class DriftDetector {
 public:
  // Returns the tokens that this request loses to drift.
  size_t observe(SaltedTenant tenant, const std::string& name, json::Value tools, const api::View& view);
  std::vector<Drift> reports();
  void forget(TenantId tenant);

 private:
  struct Template {
    std::vector<uint32_t> words;
    std::vector<uint32_t> sketch;  // The least of them, in order.
    Drift drift;
  };

  using Templates = std::list<Template>;

  TenantLru<bool> seen_{16'384};
  std::mutex mutex_;
  TenantLru<std::shared_ptr<Templates>> templates_{64 * kMiB};  // An entry for each salt.
};

}  // namespace reckon::telemetry
