// Shares the response cache through Valkey. Each entry is a key there, which expires with it, and a stream announces
// the ids that were stored or removed. Every router copies the entries, so that no request waits for Valkey.
#pragma once

#include "cache/store.h"
#include "store/valkey.h"

namespace reckon::cluster {

class CacheSync {
 public:
  // `prefix` begins the keys in Valkey, and `id` names this router.
  CacheSync(cache::Store& store, std::string prefix, std::string id);
  CacheSync(const CacheSync&) = delete;
  CacheSync& operator=(const CacheSync&) = delete;
  ~CacheSync() { store_.changes.set_open(false); }

  // Throws a Failure if Valkey cannot be used.
  void sync(store::Valkey& valkey, const config::Cache& settings);

 private:
  void send_changes(store::Valkey& valkey, const config::Cache& settings);
  void take_changes(store::Valkey& valkey);
  [[nodiscard]] std::string entry_key(const std::string& id) const { return prefix_ + "cache:" + id; }
  [[nodiscard]] std::string stream_key() const { return prefix_ + "cache"; }

  cache::Store& store_;
  std::string prefix_;
  std::string id_;
  std::string read_up_to_ = "0";
};

}  // namespace reckon::cluster
