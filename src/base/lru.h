#pragma once

#include <array>
#include <bit>
#include <boost/unordered/unordered_flat_map.hpp>
#include <list>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/hash.h"
#include "base/ids.h"

namespace reckon {

// Remembers a value per tenant, cache salt and text. It keeps no text, only a hash whose seed is secret, so that nobody
// can aim for a collision. Safe to use from many threads.
//
// When it is full, a tenant that holds the most (to within a factor of two) loses its least recently used entries, so
// no tenant can empty another's share. They are taken from a salt that holds over half of the tenant's weight, or else
// from the salt that was used least recently. No step depends on the number of tenants or salts.
template <class Value>
class TenantLru {
 public:
  struct Key {
    TenantId tenant;
    uint64_t hash;
    uint64_t salt = 0;
    bool operator==(const Key&) const = default;
  };

  // `capacity` is for the entries' weights together.
  explicit TenantLru(size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] Key key(SaltedTenant owner, std::string_view text) const {
    return {owner.tenant, hash64(text, seed_ ^ owner.salt), owner.salt};
  }
  // For a text that comes in parts.
  static Key extend(Key key, std::string_view more) { return {key.tenant, hash64(more, key.hash), key.salt}; }

  std::optional<Value> find(Key key) {
    const std::lock_guard lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    touch(found->second);
    return found->second.entry->value;
  }

  void put(Key key, Value value, size_t weight = 1) {
    const std::lock_guard lock(mutex_);
    if (const auto known = index_.find(key); known != index_.end()) erase(known->second);
    if (weight > capacity_) return;
    const auto group = group_of(key);
    const Place place{group, group->entries.insert(group->entries.begin(), {key.hash, std::move(value), weight})};
    index_.emplace(key, place);
    touch(place);
    Share& share = *group->share;
    group->weight += weight;
    set_weight(share, share.weight + weight);
    if (!share.largest || group->weight > (*share.largest)->weight) share.largest = group;
    while (weight_ > capacity_) evict();
  }

  void forget(TenantId tenant) {
    const std::lock_guard lock(mutex_);
    for (auto share = shares_.find(tenant); share != shares_.end(); share = shares_.find(tenant))
      erase_oldest(share->second.groups.begin());
  }

  // `visit` must not use this cache.
  template <class Visit>
  void for_each(const Visit& visit) {
    const std::lock_guard lock(mutex_);
    for (const auto& [key, place] : index_) visit(place.entry->value);
  }

 private:
  struct KeyHash {
    size_t operator()(Key key) const noexcept { return key.hash + static_cast<size_t>(key.tenant); }
  };
  struct Entry {
    uint64_t hash;
    Value value;
    size_t weight;
  };
  struct Share;
  // One salt's entries. Here and in a Share, the most recently used comes first.
  struct Group {
    Share* share;
    uint64_t salt;
    size_t weight = 0;
    std::list<Entry> entries{};
  };
  using GroupAt = typename std::list<Group>::iterator;
  // One tenant's groups.
  struct Share {
    TenantId tenant{};
    size_t weight = 0;
    std::list<Group> groups;
    std::optional<GroupAt> largest;  // As of when each last grew.
    typename std::list<Share*>::iterator rank;
  };
  struct Place {
    GroupAt group;
    typename std::list<Entry>::iterator entry;
  };

  [[nodiscard]] Key group_key(TenantId tenant, uint64_t salt) const {
    return {tenant, Random::mix(seed_ ^ salt), salt};
  }
  std::list<Share*>& rank_of(size_t weight) { return ranks_[static_cast<size_t>(std::bit_width(weight))]; }

  GroupAt group_of(Key key) {
    const auto [group, is_new_group] = groups_.try_emplace(group_key(key.tenant, key.salt));
    if (!is_new_group) return group->second;
    Share& share = shares_[key.tenant];
    if (share.groups.empty()) {
      share.tenant = key.tenant;
      share.rank = ranks_[0].insert(ranks_[0].end(), &share);
    }
    return group->second = share.groups.insert(share.groups.begin(), {&share, key.salt});
  }

  static void touch(Place place) {
    std::list<Entry>& entries = place.group->entries;
    std::list<Group>& groups = place.group->share->groups;
    entries.splice(entries.begin(), entries, place.entry);
    groups.splice(groups.begin(), groups, place.group);
  }

  // The share goes to the back of its rank, so that tenants of one rank lose entries in turn.
  void set_weight(Share& share, size_t weight) {
    rank_of(weight).splice(rank_of(weight).end(), rank_of(share.weight), share.rank);
    weight_ = weight_ - share.weight + weight;
    share.weight = weight;
  }

  void evict() {
    auto rank = static_cast<size_t>(std::bit_width(weight_));
    while (ranks_[rank].empty()) --rank;
    Share& share = *ranks_[rank].front();
    const bool is_dominated = share.largest && (*share.largest)->weight > share.weight / 2;
    erase_oldest(is_dominated ? *share.largest : std::prev(share.groups.end()));
  }

  void erase_oldest(GroupAt group) { erase({group, std::prev(group->entries.end())}); }

  void erase(Place place) {
    Group& group = *place.group;
    Share& share = *group.share;
    const TenantId tenant = share.tenant;
    group.weight -= place.entry->weight;
    set_weight(share, share.weight - place.entry->weight);
    index_.erase({tenant, place.entry->hash, group.salt});
    group.entries.erase(place.entry);
    if (!group.entries.empty()) return;
    if (share.largest == place.group) share.largest.reset();
    groups_.erase(group_key(tenant, group.salt));
    share.groups.erase(place.group);
    if (!share.groups.empty()) return;
    ranks_[0].erase(share.rank);
    shares_.erase(tenant);
  }

  size_t capacity_;
  size_t weight_ = 0;
  uint64_t seed_ = Random::from_entropy().next();
  std::mutex mutex_;
  std::unordered_map<TenantId, Share> shares_;
  std::array<std::list<Share*>, 65> ranks_;  // By the number of bits in the share's weight.
  std::unordered_map<Key, GroupAt, KeyHash> groups_;
  boost::unordered_flat_map<Key, Place, KeyHash> index_;  // A look-up misses the cache less often than with nodes.
};

}  // namespace reckon
