// Subscribes to replicas' KV events over ZeroMQ, on a thread of its own. Its functions are safe to call from any
// thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/ids.h"
#include "fleet/kv_mirror.h"

namespace reckon::fleet {

class KvFeed {
 public:
  struct Source {
    std::string events;
    std::string replay;  // May be empty.
    bool operator==(const Source&) const = default;
  };
  // Called on the feed's thread.
  struct Events {
    std::function<void(RankId, KvMirror::Loss)> lost;
    std::function<void(RankId)> cleared;
    std::function<void(RankId, bool is_trusted)> trusted;
    std::function<void(std::string_view result)> counted;
  };

  explicit KvFeed(Events events);
  ~KvFeed();

  // Nothing ends the subscription. Another source, or `afresh`, starts from an empty mirror.
  void subscribe(RankId rank, std::optional<Source> source, bool afresh = false);
  void watch(RankId rank, uint32_t entry, std::string_view adapter, std::string_view salt,
             std::span<const uint32_t> tokens);

 private:
  struct Subscription;

  void run(const std::stop_token& stop);
  void read_live(Subscription& subscription);
  void read_replay(Subscription& subscription);
  void take(Subscription& subscription, uint64_t sequence, std::string_view payload);
  void start_replay(Subscription& subscription);
  void end_replay(Subscription& subscription);
  void review(Subscription& subscription);

  Events events_;
  std::shared_ptr<void> context_;
  std::mutex mutex_;
  std::map<RankId, std::shared_ptr<Subscription>> subscriptions_;
  std::jthread thread_;  // Started with the first subscription.
};

}  // namespace reckon::fleet
