// Reads each replica's metrics, finds its KV events, and has sample prompts tokenized for them. Runs on one loop.
#pragma once

#include "base/gauges.h"
#include "fleet/catalog.h"
#include "fleet/kv_feed.h"
#include "net/fetch.h"

namespace reckon::fleet {

// A prompt that a replica was sent, to be looked for in its KV events.
struct Witness {
  ReplicaId replica;
  uint32_t visit;
  std::string adapter;
  std::string body;
};

class Monitor {
 public:
  struct Events {
    std::function<void(ReplicaId, Gauges)> gauges;
    KvFeed::Events kv;
  };

  Monitor(net::Loop& loop, Events events)
      : loop_(loop), pool_(loop), gauges_(std::move(events.gauges)), feed_(std::move(events.kv)) {}

  void watch(const Catalog& catalog, const config::Config& config, net::TlsContext tls);
  void stop() { watch({}, {}, nullptr); }
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

  // These two may be called from any thread. If the first says yes, the second must follow.
  bool wants_witness(ReplicaId replica);
  void take_witness(Witness witness);

 private:
  struct Target;

  net::Task<> keep_reading(std::shared_ptr<Target> target);
  net::Task<> tokenize(std::shared_ptr<Target> target, Witness witness);
  net::Task<net::Fetched> ask(Target& target, std::string path, std::string body, net::Call** call);

  net::Loop& loop_;
  net::ConnectionPool pool_;
  std::function<void(ReplicaId, Gauges)> gauges_;
  std::map<ReplicaId, std::shared_ptr<Target>> targets_;
  Duration interval_{};
  net::TlsContext tls_;
  size_t running_ = 0;
  std::mutex mutex_;
  std::map<ReplicaId, bool> takes_witness_;  // For each with events: whether it is free to.
  KvFeed feed_;
};

}  // namespace reckon::fleet
