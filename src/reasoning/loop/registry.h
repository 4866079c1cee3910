// The loops of all tenants and models. Safe to use from many threads.
#pragma once

#include <map>

#include "config/config.h"
#include "fleet/catalog.h"
#include "reasoning/loop/shared_loop.h"
#include "store/overrides.h"

namespace reckon::reasoning {

// The secret under which a tenant's words are hashed. It changes when the tenant is forgotten.
struct WordKey {
  uint64_t key = 0;
  std::string check;

  static WordKey of(const config::Config& config, const store::OperatorOverrides& overrides, const std::string& tenant);
  // Without `secret`, the keys come from a random one in the state file, which this makes if there is none.
  static void prepare(const config::Config& config, store::OperatorOverrides& overrides);
};

// What the configuration allows the loop on this model. `reasoning.max_loss` must be set.
LoopTerms terms_of(const config::Config& config, const fleet::Model& model);

class LoopRegistry {
 public:
  static constexpr size_t kMostLoops = 1024;

  // Null if there is none. One that has learnt under another key does not count.
  [[nodiscard]] std::shared_ptr<SharedLoop> find(const SharedLoop::Identity& identity) const;
  // Null if there are too many, and all have been used within a day.
  std::shared_ptr<SharedLoop> find_or_add(const SharedLoop::Identity& identity, WallTime now);
  void restore(const std::shared_ptr<SharedLoop>& loop);  // Unless there is one already.
  void forget(TenantId tenant);
  [[nodiscard]] std::vector<std::shared_ptr<SharedLoop>> all() const;

 private:
  using Key = std::pair<TenantId, std::string>;

  mutable std::mutex mutex_;
  std::map<Key, std::shared_ptr<SharedLoop>> loops_;
  WallTime next_sweep_;
};

}  // namespace reckon::reasoning
