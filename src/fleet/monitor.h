// Reads each replica's metrics, finds its KV events, and has sample prompts tokenized for them. Runs on one loop.
#pragma once

#include "base/gauges.h"
#include "fleet/catalog.h"
#include "fleet/kv_feed.h"
#include "net/fetch.h"

namespace reckon::fleet {

// A prompt that a replica was sent, to be looked for in its KV events.
struct SamplePrompt {
  RankId rank;
  uint32_t entry;
  std::string adapter;
  std::string body;
};

class Checker;

class Monitor {
 public:
  struct Events {
    std::function<void(ReplicaId, std::vector<Gauges>)> gauges;
    std::function<void(ReplicaId, bool)> asleep;
    std::function<void(ReplicaId)> cache_emptied;
    KvFeed::Events kv;
    std::function<void()> salts_changed;
  };

  Monitor(net::Loop& loop, Events events)
      : loop_(loop),
        pool_(loop),
        gauges_(std::move(events.gauges)),
        asleep_(std::move(events.asleep)),
        cache_emptied_(std::move(events.cache_emptied)),
        salts_changed_(std::move(events.salts_changed)),
        feed_(std::move(events.kv)) {}

  void watch(const Catalog& catalog, const config::Config& config, net::TlsContext tls);
  void stop() { watch({}, {}, nullptr); }
  [[nodiscard]] bool is_idle() const { return running_ == 0; }
  [[nodiscard]] bool has_read_all() const;

  // It is tested only where the configuration requires salts.
  [[nodiscard]] bool honours_salts(ReplicaId replica) const;

  // These two may be called from any thread. If the first says yes, the second must follow.
  bool wants_sample_prompt(RankId rank);
  void take_sample_prompt(SamplePrompt sample);

 private:
  struct Target;

  net::Task<> keep_reading(std::shared_ptr<Target> target);
  void take_reading(Target& target, const std::vector<Gauges>& ranks);
  void follow(Target& target, const std::vector<KvFeed::Source>& sources, bool afresh);
  net::Task<> tokenize(std::shared_ptr<Target> target, SamplePrompt sample);
  net::Task<> look_again(Target& target, Checker& checker, bool was_down);

  net::Loop& loop_;
  net::ConnectionPool pool_;
  std::function<void(ReplicaId, std::vector<Gauges>)> gauges_;
  std::function<void(ReplicaId, bool)> asleep_;
  std::function<void(ReplicaId)> cache_emptied_;
  std::function<void()> salts_changed_;
  bool avoids_sleeping_ = true;
  bool checks_salts_ = false;
  std::map<ReplicaId, std::shared_ptr<Target>> targets_;
  Duration interval_{};
  net::TlsContext tls_;
  size_t running_ = 0;
  std::mutex mutex_;
  std::map<RankId, bool> takes_sample_;  // For each with events: whether it is free to.
  KvFeed feed_;
};

}  // namespace reckon::fleet
