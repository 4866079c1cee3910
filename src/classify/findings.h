// What the guards found in a text, and their memory of it.
#pragma once

#include "base/limits.h"
#include "base/lru.h"
#include "classify/patterns.h"

namespace reckon::classify {

struct Findings {
  std::vector<PiiSpan> pii;  // In bytes of the original text, in order.
  float injection = 0;       // A probability.
  size_t unchecked_bytes = 0;
  bool was_cut_short = false;  // The encoder was missing, busy or late, so it read less than the budget allowed.
  bool by_encoder = false;     // The encoder found something, which a scan without it would miss.
  size_t foreign_bytes = 0;    // Those of the unchecked ones that are in a language which no loaded encoder covers.
  float planted = 0;           // In place of `injection` for a tool's result, where a plain request counts too.
};

// What the encoder found is kept apart from the rest. It may not be found again within a request's budget, so no
// amount of harmless text may push it out. Safe to use from many threads.
class FindingsMemory {
 public:
  using Cache = TenantLru<std::shared_ptr<const Findings>>;
  using Key = Cache::Key;
  static constexpr size_t kBytesEach = 16 * kMiB;

  [[nodiscard]] Key key(SaltedTenant owner, std::string_view text) const { return others_.key(owner, text); }
  static Key extend(Key key, std::string_view more) { return Cache::extend(key, more); }

  // Null if there are none.
  std::shared_ptr<const Findings> find(Key key) {
    auto found = by_encoder_.find(key);
    return found ? std::move(*found) : others_.find(key).value_or(nullptr);
  }

  void put(Key key, const std::shared_ptr<const Findings>& findings) {
    constexpr size_t kEntryBytes = 240;
    (findings->by_encoder ? by_encoder_ : others_)
        .put(key, findings, kEntryBytes + findings->pii.size() * sizeof(PiiSpan));
  }

  void forget(TenantId tenant) {
    by_encoder_.forget(tenant);
    others_.forget(tenant);
  }

 private:
  Cache by_encoder_{kBytesEach};
  Cache others_{kBytesEach};
};

}  // namespace reckon::classify
