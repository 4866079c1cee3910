// Asks every replica whether it is healthy and what it serves, and reports what changes. Runs on one loop.
#pragma once

#include <functional>
#include <memory>

#include "fleet/catalog.h"
#include "net/fetch.h"

namespace reckon::fleet {

class Prober {
 public:
  struct Events {
    std::function<void(ReplicaId, bool healthy)> health;
    std::function<void()> listing_changed;
  };

  Prober(net::Loop& loop, Events events) : loop_(loop), pool_(loop), events_(std::move(events)) {}

  // A replica that stays keeps its id and what is known of it.
  void watch(const config::Config& config, net::TlsContext tls);
  void stop();
  // Reports the unhealthy ones again, for a listener that has only now learnt of them.
  void report_failures() const;

  [[nodiscard]] std::vector<Replica> replicas() const;
  [[nodiscard]] bool has_probed_all() const;
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

 private:
  struct Target;
  struct Settings;
  using Answer = net::FetchResult;

  net::Task<> keep_probing(std::shared_ptr<Target> target);
  net::Task<> probe(Target& target);
  net::Task<> locate(Target& target);
  net::Task<Answer> get(Target& target, std::string path);
  std::string take_listing(Target& target, const Answer& answer) const;

  net::Loop& loop_;
  net::ConnectionPool pool_;
  Events events_;
  std::shared_ptr<const Settings> settings_;
  std::vector<std::shared_ptr<Target>> targets_;
  uint32_t next_id_ = 0;
  size_t running_ = 0;
};

}  // namespace reckon::fleet
