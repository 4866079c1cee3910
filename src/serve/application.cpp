// The running server: its threads, its reloads and its shutdown. All of this runs on the control loop.
#include "serve/application.h"

#include <sys/resource.h>

#include <csignal>
#include <deque>
#include <set>

#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fleet/prober.h"

#include "serve/admin.h"
#include "serve/key_source.h"
#include "serve/traffic.h"

namespace reckon::serve {
namespace {

constexpr size_t kMostDefaultThreads = 4;
constexpr size_t kMostAdminConnections = 256;
constexpr Duration kTick = 50ms;
constexpr Duration kPruneInterval = 1s;

// More than an encoder thread can finish within the deadline would only wait in vain.
constexpr size_t kWaitingPerEncoderThread = 8;

// All that a configuration needs, made before any of it is used, so that a bad one changes nothing.
struct Prepared {
  router::Snapshot snapshot;
  net::ServerSettings server;
  std::shared_ptr<audit::Journal> journal;
};

// Each open request takes two descriptors. Running out of them would look like the replicas' failure.
void fit_connections_to_descriptors(Limits& limits) {
  constexpr size_t kSpareDescriptors = 128;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NOFILE, &files);
  const size_t room = (files.rlim_cur - std::min<size_t>(kSpareDescriptors, files.rlim_cur / 2)) / 2;
  if (room >= limits.connections) return;
  limits.connections = room;
  log::info(concat("the limit on open files (ulimit -Hn) lowers limits.connections to ", room));
}

Prepared prepare(config::Config config, const router::Snapshot& before) {
  fit_connections_to_descriptors(config.limits);
  Prepared next{.server = {config.limits, config.timeouts}};
  if (!config.tls.certificate.empty()) next.server.tls = net::make_server_tls(config.tls.certificate, config.tls.key);
  const bool uses_tls =
      std::ranges::any_of(config.models, [](const auto& m) { return std::ranges::any_of(m.replicas, &Url::tls); });
  KeySource::check(config.tenancy.jwt);
  if (uses_tls || config.tenancy.jwt.jwks.starts_with("https"))
    next.snapshot.replica_tls = net::make_client_tls(config.tls.replica_ca);
  const encoder::PoolLimits limits{.threads = config.classifier.threads,
                                   .waiting_per_tenant = kWaitingPerEncoderThread * config.classifier.threads};
  if (config.classifies()) next.snapshot.models = policy::Models::load(config, limits, before.models);
  if (!config.audit.path.empty()) next.journal = std::make_shared<audit::Journal>(config);
  next.snapshot.config = std::move(config);
  return next;
}

class Application {
 public:
  explicit Application(const std::function<config::Config()>& load) : load_(load) {
    control_.on_signals({SIGHUP, SIGINT, SIGTERM}, [this](int signal) { signal == SIGHUP ? reload() : shut_down(); });
    router_.monitor = &monitor_;
    Prepared first = prepare(load_(), {});
    const config::Config& config = first.snapshot.config;
    std::vector<net::Server::Lane> lanes(config.threads > 0 ? config.threads
                                                            : std::min(available_cores(), kMostDefaultThreads));
    for (net::Server::Lane& lane : lanes) {
      lane.loop = &loops_.emplace_back();
      lane.handler = &traffic_.emplace_back(router_, *lane.loop);
    }
    server_ = std::make_unique<net::Server>(control_, config.listen, lanes, first.server);
    admin_server_ = std::make_unique<net::Server>(
        control_, config.admin_listen, std::vector<net::Server::Lane>{{&control_, &admin_}},
        net::ServerSettings{.limits = {.connections = kMostAdminConnections}});
    log::info(concat("serving on ", first.server.tls ? "https://" : "http://", server_->address().text(),
                     "/v1, admin on http://", admin_server_->address().text()));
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
  void apply(Prepared next) {
    router_.orders.keep_in(next.snapshot.config.state_path);
    keys_.use(next.snapshot.config.tenancy.jwt, next.snapshot.replica_tls);
    prober_.watch(next.snapshot.config, next.snapshot.replica_tls);
    router_.audit.write_to(std::move(next.journal));
    server_->update(next.server);
    publish(std::move(next.snapshot));
  }

  void publish(router::Snapshot snapshot) {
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
          config.threads != before->config.threads) {
        log::warn("listen, admin.listen and threads change only with a restart");
      }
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
  }

  net::Task<> supervise() {
    Instant next_prune;
    while (!drain_deadline_ || (server_->connections() > 0 && Clock::now() < *drain_deadline_)) {
      co_await net::sleep(control_, kTick);
      keys_.tick();
      if (Clock::now() < next_prune) continue;
      next_prune = Clock::now() + kPruneInterval;
      for (size_t i = 0; i < loops_.size(); ++i) loops_[i].post([this, i] { traffic_[i].prune_connections(); });
    }
    if (const size_t open = server_->connections())
      log::warn(concat("closing ", open, " connections that did not finish"));
    server_->abort();
    admin_server_->abort();
    prober_.stop();
    is_stopping_ = true;
    monitor_.stop();
    keys_.stop();
    while (server_->connections() + admin_server_->connections() > 0 || !prober_.is_idle() || !monitor_.is_idle() ||
           !keys_.is_idle())
      co_await net::sleep(control_, 1ms);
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
            [this] { publish(*router_.snapshot()); }};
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
          .listing_changed = [this] { publish(*router_.snapshot()); },
      }};
  fleet::Monitor monitor_{control_, monitor_events()};
  KeySource keys_{control_, router_.keyring};
  bool is_stopping_ = false;
  std::deque<Traffic> traffic_;
  Admin admin_{router_, [this] {
                 return ServerStatus{prober_.has_probed_all() && keys_.has_tried(), drain_deadline_.has_value(),
                                     server_->connections(), admin_server_->address()};
               }};
  std::unique_ptr<net::Server> server_;
  std::unique_ptr<net::Server> admin_server_;
  std::optional<Instant> drain_deadline_;
  std::set<std::string> described_;
};

}  // namespace

void run(const std::function<config::Config()>& load, const std::function<void(const Url&)>& started) {
  Application application(load);
  started(application.url());
  application.run();
}

}  // namespace reckon::serve
