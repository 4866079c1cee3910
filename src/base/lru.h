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

  // `capacity` is for the entries' weights together.
  explicit TenantLru(size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] Key key(TenantId tenant, std::string_view text) const { return {tenant, hash64(text, seed_)}; }
  // For a text that comes in parts.
  static Key extend(Key key, std::string_view more) { return {key.tenant, hash64(more, key.hash)}; }

  std::optional<Value> find(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    order_.splice(order_.begin(), order_, found->second);
    return found->second->value;
  }

  void put(Key key, Value value, size_t weight = 1) {
    const std::lock_guard lock(mutex_);
    if (const auto known = index_.find(key); known != index_.end()) erase(known->second);
    index_[key] = order_.insert(order_.begin(), {key, std::move(value), weight});
    weight_ += weight;
    while (weight_ > capacity_) erase(std::prev(order_.end()));
  }

  void forget(TenantId tenant) {
    const std::lock_guard lock(mutex_);
    for (auto entry = order_.begin(); entry != order_.end();) {
      const auto current = entry++;
      if (current->key.tenant == tenant) erase(current);
    }
  }

 private:
  struct KeyHash {
    size_t operator()(Key key) const noexcept { return key.hash + static_cast<size_t>(key.tenant); }
  };
  struct Entry {
    Key key;
    Value value;
    size_t weight;
  };
  using Order = std::list<Entry>;

  void erase(typename Order::iterator entry) {
    weight_ -= entry->weight;
    index_.erase(entry->key);
    order_.erase(entry);
  }

  size_t capacity_;
  size_t weight_ = 0;
  uint64_t seed_ = Random::from_entropy().next();
  std::mutex mutex_;
  Order order_;
  std::unordered_map<Key, typename Order::iterator, KeyHash> index_;
};

}  // namespace reckon
