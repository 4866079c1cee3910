#include "reasoning/loop/registry.h"

#include "base/crypto.h"
#include "base/text.h"

namespace reckon::reasoning {
namespace {

constexpr std::string_view kRandomSecret = "learning/secret";
constexpr Duration kUnusedIfIdle = 24h;
constexpr Duration kBetweenSweeps = 1min;

}  // namespace

WordKey WordKey::of(const config::Config& config, const store::OperatorOverrides& overrides,
                    const std::string& tenant) {
  const std::string secret = config.tenancy.secret.empty() ? overrides.get(kRandomSecret) : config.tenancy.secret;
  const std::string digest = hmac(secret, concat("words ", overrides.get("epoch/tenant/" + tenant), " ", tenant));
  return {hash64(std::string_view(digest).substr(0, 32)), digest.substr(32, 16)};
}

void WordKey::prepare(const config::Config& config, store::OperatorOverrides& overrides) {
  if (!config.reasoning.max_loss || !config.tenancy.secret.empty() || !overrides.get(kRandomSecret).empty()) return;
  // Of two overrides the later counts. The time is negated so that a router that joins others takes their secret.
  const int64_t time = -(std::chrono::system_clock::now().time_since_epoch() / 1us);
  overrides.merge({{std::string(kRandomSecret), {random_hex(16), time}}});
}

LoopTerms terms_of(const config::Config& config, const fleet::Model& model) {
  return {.max_loss = config.reasoning.max_loss.value_or(0) / 100,
          .compare = config.reasoning.compare,
          .thinks_by_default = model.family.thinks_by_default,
          .may_draft = config.reasoning.drafts && !config.shadow,
          .may_set_budget = model.sets_budget && !config.shadow};
}

std::shared_ptr<SharedLoop> LoopRegistry::find(const SharedLoop::Identity& identity) const {
  const std::lock_guard lock(mutex_);
  const auto found = loops_.find({identity.tenant, identity.model});
  return found != loops_.end() && found->second->identity().key_check == identity.key_check ? found->second : nullptr;
}

std::shared_ptr<SharedLoop> LoopRegistry::find_or_add(const SharedLoop::Identity& identity, WallTime now) {
  const std::lock_guard lock(mutex_);
  const Key key{identity.tenant, identity.model};
  if (loops_.size() >= kMostLoops && now >= next_sweep_) {
    next_sweep_ = now + kBetweenSweeps;
    std::erase_if(loops_, [&](const auto& entry) { return entry.second->last_used() + kUnusedIfIdle < now; });
  }
  if (loops_.size() >= kMostLoops && !loops_.contains(key)) return nullptr;
  std::shared_ptr<SharedLoop>& loop = loops_[key];
  if (!loop || loop->identity().key_check != identity.key_check) loop = std::make_shared<SharedLoop>(identity);
  return loop;
}

void LoopRegistry::restore(const std::shared_ptr<SharedLoop>& loop) {
  const std::lock_guard lock(mutex_);
  const Key key{loop->identity().tenant, loop->identity().model};
  if (loops_.size() < kMostLoops) loops_.try_emplace(key, loop);
}

void LoopRegistry::forget(TenantId tenant) {
  const std::lock_guard lock(mutex_);
  std::erase_if(loops_, [&](const auto& entry) { return entry.first.first == tenant; });
}

std::vector<std::shared_ptr<SharedLoop>> LoopRegistry::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<SharedLoop>> all;
  all.reserve(loops_.size());
  for (const auto& [key, loop] : loops_) all.push_back(loop);
  return all;
}

}  // namespace reckon::reasoning
