// This router's copy of the keys and tenants that are kept in the database. Safe to use from many threads.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <shared_mutex>

#include "config/config.h"

namespace reckon::tenants {

constexpr std::string_view kKeyPrefix = "rk-";

struct Key {
  std::string id;
  std::string tenant;
  std::string name;
  std::string hash;
  std::string old_hash;  // From before a rotation.
  int64_t old_until = 0;
  int64_t created = 0;
  int64_t expires = 0;              // 0: never.
  std::vector<std::string> models;  // Empty: all of its tenant's.
  config::Quota quota;

  [[nodiscard]] bool has_expired(int64_t now) const { return expires != 0 && now >= expires; }
};

class Directory {
 public:
  // By id and by name. Nothing stands for one that is gone.
  struct Changes {
    std::vector<std::pair<std::string, std::shared_ptr<const Key>>> keys;
    std::vector<std::pair<std::string, std::optional<config::Tenant>>> tenants;
    bool is_everything = false;
  };

  void begin_loading();
  void apply(Changes changes);
  [[nodiscard]] bool is_loading() const { return is_loading_; }

  // Null for a key that is unknown or revoked, or was replaced before `now`.
  [[nodiscard]] std::shared_ptr<const Key> find(std::string_view secret, int64_t now) const;
  [[nodiscard]] size_t key_count() const;
  // In the order of their ids, from the first after `after`, until `visit` gives false.
  void for_each_key(const std::string& after, const std::function<bool(const Key&)>& visit) const;

  // Puts the stored tenants after the file's, in place of those that were there. The file's win where names are equal.
  void add_tenants_to(config::Config& config) const;
  [[nodiscard]] uint64_t tenants_revision() const { return tenants_revision_; }

 private:
  mutable std::shared_mutex mutex_;
  std::map<std::string, std::shared_ptr<const Key>> by_id_;
  std::unordered_map<std::string_view, std::shared_ptr<const Key>> by_hash_;
  std::map<std::string, config::Tenant> tenants_;
  bool has_had_tenants_ = false;
  std::atomic<bool> is_loading_ = false;
  std::atomic<uint64_t> tenants_revision_ = 0;
};

}  // namespace reckon::tenants
