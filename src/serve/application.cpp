// The running server: its threads, its reloads and its shutdown. All of this runs on the control loop.
#include "serve/application.h"

#include <csignal>
#include <deque>
#include <set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fleet/discovery.h"
#include "fleet/prober.h"
#include "json/writer.h"
#include "serve/admin.h"
#include "serve/envoy/processor.h"
#include "serve/key_source.h"
#include "serve/preparation.h"
#include "serve/sharing.h"
#include "serve/span_exporter.h"
#include "serve/traffic.h"

namespace reckon::serve {
namespace {

constexpr size_t kMostDefaultThreads = 4;
constexpr size_t kMostAdminConnections = 256;
constexpr Duration kTick = 50ms;
constexpr Duration kPruneInterval = 1s;

// What one network thread has of its own.
struct Shells {
  Shells(router::Router& router, net::Loop& loop, envoy::Standing& standing)
      : pool(loop), traffic(router, pool), processor(router, loop, pool, standing) {}

  net::ConnectionPool pool;
  Traffic traffic;
  envoy::Processor processor;
};

class Application {
 public:
  explicit Application(const std::function<config::Config()>& load) : load_(load) {
    control_.on_signals({SIGHUP, SIGINT, SIGTERM}, [this](int signal) { signal == SIGHUP ? reload() : shut_down(); });
    router_.monitor = &monitor_;
    config::Config loaded = load_();
    choose_log(loaded);
    Prepared first = prepare(std::move(loaded), {});
    const config::Config& config = first.snapshot.config;
    std::vector<net::Server::Lane> lanes(config.threads > 0 ? config.threads
                                                            : std::min(available_cores(), kMostDefaultThreads));
    std::vector<net::Server::Lane> envoy_lanes;
    for (net::Server::Lane& lane : lanes) {
      lane.loop = &loops_.emplace_back();
      Shells& shells = shells_.emplace_back(router_, *lane.loop, standing_);
      lane.handler = &shells.traffic;
      envoy_lanes.push_back({lane.loop, nullptr, std::bind_front(&envoy::Processor::converse, &shells.processor)});
    }
    server_ = std::make_unique<net::Server>(control_, config.listen, lanes, first.server);
    admin_server_ = std::make_unique<net::Server>(
        control_, config.admin_listen, std::vector<net::Server::Lane>{{&control_, &admin_}},
        net::ServerSettings{.limits = {.connections = kMostAdminConnections}});
    if (config.envoy.listen)
      envoy_server_ = std::make_unique<net::Server>(control_, *config.envoy.listen, envoy_lanes, first.envoy_server);
    log::info(concat("serving on ", first.server.tls ? "https://" : "http://", server_->address().text(),
                     "/v1, admin on http://", admin_server_->address().text(),
                     envoy_server_ ? ", ext_proc on " + envoy_server_->address().text() : ""));
    apply(std::move(first));
  }

  [[nodiscard]] Url url() const { return {!router_.snapshot()->config.tls.key.empty(), server_->address()}; }

  void run() {
    std::deque<std::jthread> threads;
    for (net::Loop& loop : loops_) threads.emplace_back([&loop] { loop.run(); });
    net::spawn(supervise());
    control_.run();
  }

 private:
  static void choose_log(const config::Config& config) {
    log::write_json(config.telemetry.logs_json ? json::quoted : nullptr);
  }

  void apply(Prepared next) {
    const config::SharedStore shared = next.snapshot.config.shared;
    router_.orders.keep_in(next.snapshot.config.state_path);
    choose_log(next.snapshot.config);
    keys_.use(next.snapshot.config.tenancy.jwt, next.snapshot.replica_tls);
    discovery_.watch(next.snapshot.config);
    router_.audit.write_to(std::move(next.journal));
    server_->update(next.server);
    if (envoy_server_) envoy_server_->update(next.envoy_server);
    adopt_fleet(std::move(next.snapshot));
    if (sharing_ && sharing_->settings() != shared) sharing_.reset();
    if (!sharing_ && shared.address) sharing_.emplace(router_, shared);
  }

  void adopt_fleet(router::Snapshot snapshot) {
    snapshot.config.models = discovery_.models();
    prober_.watch(snapshot.config, snapshot.replica_tls);
    publish(std::move(snapshot));
  }

  [[nodiscard]] size_t connections() const {
    return server_->connections() + (envoy_server_ ? envoy_server_->connections() : 0);
  }

  [[nodiscard]] ServerStatus status() const {
    return {prober_.has_probed_all() && !has_news_ && keys_.has_tried() && discovery_.has_tried_all() &&
                (!sharing_ || sharing_->has_tried()),
            drain_deadline_.has_value(),
            connections(),
            admin_server_->address(),
            sharing_ ? std::optional(sharing_->is_up()) : std::nullopt,
            discovery_.failing()};
  }

  void publish(router::Snapshot snapshot) {
    has_news_ = false;
    snapshot.set_catalog({snapshot.config, prober_.replicas()},
                         [this](ReplicaId id) { return monitor_.honours_salts(id); });
    std::set<std::string> lines;
    for (const fleet::Model& model : snapshot.catalog.models()) {
      const bool unknown = model.family.name.empty();
      const std::string line = concat("model ", quote(model.name()),
                                      unknown ? concat(" is of no known family, so its reasoning is left alone. If it "
                                                       "has a switch, set its family (--family) to one of: ",
                                                       join(snapshot.config.families.names(), ", "))
                                              : concat(" is of the family ", model.family.name));
      if (!described_.contains(line) && snapshot.config.reads_subject()) unknown ? log::warn(line) : log::info(line);
      lines.insert(line);
    }
    described_ = std::move(lines);
    router_.publish(std::move(snapshot), Clock::now());
    const auto published = router_.snapshot();
    if (!is_stopping_) monitor_.watch(published->catalog, published->config, published->replica_tls);
  }

  void reload() {
    if (drain_deadline_) return;
    try {
      const auto before = router_.snapshot();
      config::Config config = load_();
      if (config.listen != before->config.listen || config.admin_listen != before->config.admin_listen ||
          config.envoy.listen != before->config.envoy.listen || config.threads != before->config.threads) {
        log::warn("listen, admin.listen, ext_proc.listen and threads change only with a restart");
      }
      config.envoy.listen = before->config.envoy.listen;
      apply(prepare(std::move(config), *before));
      router_.statistics.count_reload(true);
      log::info("reloaded the configuration");
    } catch (const std::exception& failure) {
      router_.statistics.count_reload(false);
      log::warn(concat("the reload failed, so the old configuration stays: ", failure.what()));
    }
  }

  void shut_down() {
    const bool is_second = drain_deadline_.has_value();
    drain_deadline_ = Clock::now() + (is_second ? Duration() : router_.snapshot()->config.timeouts.drain);
    if (is_second) return;
    log::info("draining: open requests may finish; a second signal ends them");
    server_->drain();
    // Envoy does not try another processor for a request, so its health checks must find out first.
    if (envoy_server_) envoy_closing_ = Clock::now() + router_.snapshot()->config.envoy.notice;
  }

  net::Task<> supervise() {
    Instant next_prune;
    while (!drain_deadline_ || ((connections() > 0 || envoy_closing_) && Clock::now() < *drain_deadline_)) {
      co_await net::sleep(control_, kTick);
      if (envoy_closing_ && Clock::now() >= *envoy_closing_) {
        envoy_closing_.reset();
        envoy_server_->drain();
      }
      if (has_news_) publish(*router_.snapshot());
      keys_.tick();
      exporter_.tick();
      if (envoy_server_) standing_.is_ready = admin_.obstacle().empty();
      if (Clock::now() < next_prune) continue;
      next_prune = Clock::now() + kPruneInterval;
      for (size_t i = 0; i < loops_.size(); ++i) loops_[i].post([this, i] { shells_[i].pool.prune(Clock::now()); });
    }
    if (const size_t open = connections()) log::warn(concat("closing ", open, " connections that did not finish"));
    for (net::Server* server : {server_.get(), admin_server_.get(), envoy_server_.get()}) {
      if (server != nullptr) server->abort();
    }
    is_stopping_ = true;
    discovery_.stop();
    prober_.stop();
    monitor_.stop();
    keys_.stop();
    while (connections() + admin_server_->connections() > 0 || !prober_.is_idle() || !monitor_.is_idle() ||
           !keys_.is_idle() || !discovery_.is_idle() || !exporter_.is_idle())
      co_await net::sleep(control_, 1ms);
    exporter_.flush();
    while (!exporter_.is_idle()) co_await net::sleep(control_, 1ms);
    for (net::Loop& loop : loops_) loop.stop();
    control_.stop();
  }

  template <class Change>
  void update_replica(ReplicaId id, Change change) {
    router_.dispatcher.with([&](schedule::Scheduler& scheduler) { scheduler.update(id, Clock::now(), change); });
  }

  fleet::Monitor::Events monitor_events() {
    using schedule::Replica;
    return {[this](ReplicaId id, Gauges gauges) {
              update_replica(id, [&](Replica& replica) { replica.take_gauges(std::move(gauges)); });
            },
            {[this](ReplicaId id, fleet::KvMirror::Loss loss) {
               update_replica(id, [&](Replica& replica) { replica.index().evicted(loss.visit, loss.kept_share); });
             },
             [this](ReplicaId id) { update_replica(id, [](Replica& replica) { replica.index().clear(); }); },
             [this](ReplicaId id, bool is_trusted) {
               update_replica(id, [&](Replica& replica) { replica.set_mirrored(is_trusted); });
             },
             [this](std::string_view result) { router_.statistics.count_kv_event(result); }},
            [this] { has_news_ = true; }};
  }

  // The loops come first and so go last: the encoder's threads may still post to them.
  net::Loop control_;
  std::deque<net::Loop> loops_;
  const std::function<config::Config()>& load_;
  router::Router router_;
  fleet::Prober prober_{
      control_,
      {
          .health =
              [this](ReplicaId replica, bool healthy) {
                router_.dispatcher.with([&](schedule::Scheduler& s) { s.set_health(replica, healthy, Clock::now()); });
              },
          .listing_changed = [this] { has_news_ = true; },
      }};
  fleet::Monitor monitor_{control_, monitor_events()};
  fleet::Discovery discovery_{control_, [this] { adopt_fleet(*router_.snapshot()); }};
  KeySource keys_{control_, router_.keyring};
  SpanExporter exporter_{control_, router_};
  std::optional<Sharing> sharing_;
  bool is_stopping_ = false;
  bool has_news_ = false;  // Of replicas. It is published once a tick, since a large fleet has much of it at once.
  envoy::Standing standing_;
  std::deque<Shells> shells_;
  Admin admin_{router_, [this] { return status(); }};
  std::unique_ptr<net::Server> server_;
  std::unique_ptr<net::Server> admin_server_;
  std::unique_ptr<net::Server> envoy_server_;
  std::optional<Instant> drain_deadline_;
  std::optional<Instant> envoy_closing_;
  std::set<std::string> described_;
};

}  // namespace

void run(const std::function<config::Config()>& load, const std::function<void(const Url&)>& started) {
  Application application(load);
  started(application.url());
  application.run();
}

}  // namespace reckon::serve
