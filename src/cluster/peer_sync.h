// Keeps several routers in step through Valkey, on a thread of its own: no request ever waits for it.
// Each router keeps all that it needs itself, so an empty Valkey fills again. docs/several-routers.md has the keys.
#pragma once

#include <thread>

#include "base/lru.h"
#include "base/text.h"
#include "cluster/cache_sync.h"
#include "cluster/learning_sync.h"
#include "cluster/peer_outbox.h"
#include "config/config.h"
#include "net/tls.h"
#include "schedule/dispatcher.h"
#include "store/overrides.h"
#include "store/valkey.h"
#include "tenants/quotas.h"

namespace reckon::cluster {

// The parts of this router's state that the others are told of, and add to.
struct LocalState {
  std::function<std::shared_ptr<const config::Config>()> config;
  tenants::Quotas& quotas;
  schedule::Dispatcher& dispatcher;
  store::OperatorOverrides& overrides;
  TenantLru<uint64_t>& response_owners;
  PeerOutbox& prompts_sent;
  PeerOutbox& responses_stored;
  reasoning::Memory& reasoning;
  cache::Store& cache;
};

class PeerSync {
 public:
  PeerSync(LocalState local, config::SharedStore settings, net::TlsContext tls);
  PeerSync(const PeerSync&) = delete;
  PeerSync& operator=(const PeerSync&) = delete;
  ~PeerSync();

  void use_tls(net::TlsContext tls);  // For the next connection, since a reload reads the certificates again.

  [[nodiscard]] const config::SharedStore& settings() const { return settings_; }
  [[nodiscard]] bool is_up() const { return is_up_; }
  [[nodiscard]] bool has_tried() const { return has_tried_; }

 private:
  using Reply = store::Valkey::Reply;

  struct Peer {
    std::string report;
    Instant heard;
    std::map<std::string, tenants::Quotas::Use> use;
  };

  [[nodiscard]] net::TlsContext tls();
  void run(const std::stop_token& stop);
  void sync_reports(store::Valkey& valkey);
  void sync_outboxes(store::Valkey& valkey);
  void sync_overrides(store::Valkey& valkey);
  std::string own_report();
  void take_reports();
  void take_outbox(bool is_of_prompts, std::string_view bytes);
  [[nodiscard]] std::string key(std::string_view name) const { return concat(settings_.prefix, ":1:", name); }

  LocalState local_;
  config::SharedStore settings_;
  std::mutex tls_mutex_;
  net::TlsContext tls_;
  std::string id_;
  LearningSync learning_;
  CacheSync cache_;
  uint64_t rounds_ = 0;
  std::map<std::string, Peer> peers_;
  std::array<std::string, 2> read_up_to_{"0", "0"};  // In the streams of prompts and of owners.
  std::atomic<bool> is_up_ = false;
  std::atomic<bool> has_tried_ = false;
  std::jthread thread_;
};

}  // namespace reckon::cluster
