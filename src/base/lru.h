#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/hash.h"
#include "base/ids.h"

namespace reckon {

// Remembers a value per tenant and text, and forgets the least recently used. It keeps no text, only a hash whose
// seed is secret, so that nobody can aim for a collision. Safe to use from many threads.
template <class Value>
class TenantLru {
 public:
  struct Key {
    TenantId tenant;
    uint64_t hash;
    bool operator==(const Key&) const = default;
  };

  explicit TenantLru(size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] Key key(TenantId tenant, std::string_view text) const { return {tenant, hash64(text, seed_)}; }

  std::optional<Value> find(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    order_.splice(order_.begin(), order_, found->second);
    return found->second->second;
  }

  void put(Key key, Value value) {
    const std::lock_guard lock(mutex_);
    const auto [slot, is_new] = index_.try_emplace(key);
    if (!is_new) order_.erase(slot->second);
    slot->second = order_.emplace(order_.begin(), key, std::move(value));
    if (index_.size() > capacity_) {
      index_.erase(order_.back().first);
      order_.pop_back();
    }
  }

 private:
  struct KeyHash {
    size_t operator()(Key key) const noexcept { return key.hash + static_cast<size_t>(key.tenant); }
  };
  using Order = std::list<std::pair<Key, Value>>;

  size_t capacity_;
  uint64_t seed_ = Random::from_entropy().next();
  std::mutex mutex_;
  Order order_;
  std::unordered_map<Key, typename Order::iterator, KeyHash> index_;
};

}  // namespace reckon
