// The running server: its threads, its reloads and its shutdown. This runs on the control loop, which also accepts
// connections, so whatever waits for the disk or grows with the tenants is run apart from it.
#include "serve/application.h"

#include <csignal>
#include <deque>
#include <set>

#include "admin/handler.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cluster/peer_sync.h"
#include "fleet/discovery.h"
#include "fleet/prober.h"
#include "json/writer.h"
#include "reasoning/learned_file.h"
#include "serve/envoy/processor.h"
#include "serve/http/handler.h"
#include "serve/prepared_config.h"
#include "telemetry/span_exporter.h"
#include "tenants/jwks_reader.h"

namespace reckon::serve {
namespace {

constexpr size_t kMostDefaultThreads = 4;
constexpr Duration kTick = 50ms;
constexpr Duration kPruneInterval = 1s;
constexpr Duration kLongestLoading = 15min;  // Of a reload's encoders, which may have to be downloaded.

// What the catalogs are built from, beside the configuration.
struct FleetFacts {
  std::vector<fleet::Replica> replicas;
  std::set<ReplicaId> honouring_salts;
  const tenants::Directory& directory;
};

void build_catalogs(request::Snapshot& snapshot, const FleetFacts& facts) {
  facts.directory.add_tenants_to(snapshot.config);
  snapshot.set_catalog({snapshot.config, facts.replicas},
                       [&](ReplicaId id) { return facts.honouring_salts.contains(id); });
}

telemetry::LabelValues label_values_of(const request::Snapshot& snapshot) {
  telemetry::LabelValues subjects{.models = {""}, .tenants = {"anonymous"}};
  for (const auto& [id, replica] : snapshot.catalog.replicas()) subjects.replicas.insert(replica.name);
  for (const fleet::Model& model : snapshot.catalog.models()) subjects.models.insert(model.name());
  for (const config::Tenant& tenant : snapshot.config.tenancy.tenants) subjects.tenants.insert(tenant.name);
  for (const config::Signal& signal : snapshot.config.signals) subjects.signals.insert(signal.name);
  return subjects;
}

// What one network thread has of its own.
struct ThreadHandlers {
  ThreadHandlers(request::Router& router, net::Loop& loop, envoy::ProcessorStatus& processor_status)
      : pool(loop), traffic(router, loop, pool), processor(router, loop, pool, processor_status) {}

  net::ConnectionPool pool;
  HttpHandler traffic;
  envoy::Processor processor;
};

class Application {
 public:
  explicit Application(const std::function<config::Config()>& load) : load_(load) {
    control_.on_signals({SIGHUP, SIGINT, SIGTERM},
                        [this](int signal) { signal == SIGHUP ? note(wants_reload_) : shut_down(); });
    router_.monitor = &monitor_;
    config::Config loaded = load_();
    choose_log(loaded);
    Prepared first = prepare(std::move(loaded));
    const config::Config& config = first.snapshot.config;
    keep_state(config);
    std::vector<net::Server::Lane> lanes(config.threads > 0 ? config.threads
                                                            : std::min(available_cores(), kMostDefaultThreads));
    std::vector<net::Server::Lane> envoy_lanes;
    for (net::Server::Lane& lane : lanes) {
      lane.loop = &loops_.emplace_back();
      ThreadHandlers& handlers = handlers_.emplace_back(router_, *lane.loop, processor_status_);
      lane.handler = &handlers.traffic;
      envoy_lanes.push_back(
          {lane.loop, nullptr, std::bind_front(&envoy::Processor::serve_connection, &handlers.processor)});
    }
    server_ = std::make_unique<net::Server>(control_, config.listen, lanes, first.server);
    admin_server_ = std::make_unique<net::Server>(
        control_, config.admin_listen, std::vector<net::Server::Lane>{{&control_, &admin_}}, first.admin_server);
    if (config.envoy.listen)
      envoy_server_ = std::make_unique<net::Server>(control_, *config.envoy.listen, envoy_lanes, first.envoy_server);
    log::info(concat("serving on ", first.server.tls ? "https://" : "http://", server_->address().text(),
                     "/v1, admin on ", first.admin_server.tls ? "https://" : "http://", admin_server_->address().text(),
                     envoy_server_ ? ", ext_proc on " + envoy_server_->address().text() : ""));
    discovery_.watch(config);
    watch_fleet(first.snapshot);
    build_catalogs(first.snapshot, fleet_facts());
    router_.metrics.keep_only(label_values_of(first.snapshot));
    apply(std::move(first));
  }

  [[nodiscard]] Url url() const { return {!router_.snapshot()->config.tls.key.empty(), server_->address()}; }

  void run() {
    std::deque<std::jthread> threads;
    for (net::Loop& loop : loops_) threads.emplace_back([&loop] { loop.run(); });
    net::spawn(keep_current());
    net::spawn(supervise());
    control_.run();
  }

 private:
  static void choose_log(const config::Config& config) {
    log::write_json(config.telemetry.logs_json ? json::quoted : nullptr);
  }

  // This waits for the disk and the database.
  void keep_state(const config::Config& config) {
    learned_file_.keep_in(reasoning::LearnedFile::path_for(config));
    router_.overrides.keep_in(config.state_path);
    reasoning::WordKey::prepare(config, router_.overrides);
    router_.database.use(config.database);
  }

  void note(bool& flag) {
    flag = true;
    noted_.wake();
  }

  void apply(Prepared next) {
    const config::SharedStore shared = next.snapshot.config.shared;
    choose_log(next.snapshot.config);
    keys_.use(next.snapshot.config.tenancy.jwt, next.snapshot.replica_tls);
    router_.audit.write_to(std::move(next.journal));
    server_->update(next.server);
    admin_server_->update(next.admin_server);
    if (envoy_server_) envoy_server_->update(next.envoy_server);
    publish(std::move(next.snapshot));
    if (peer_sync_) peer_sync_->use_tls(next.valkey_tls);
    if (!peer_sync_ && shared.address)
      peer_sync_ = std::make_unique<cluster::PeerSync>(local_state(), shared, next.valkey_tls);
  }

  cluster::LocalState local_state() {
    const auto current = [this] {
      const auto snapshot = router_.snapshot();
      return std::shared_ptr<const config::Config>(snapshot, &snapshot->config);
    };
    return {current,
            router_.quotas,
            router_.dispatcher,
            router_.overrides,
            router_.response_owners,
            router_.prompts_sent,
            router_.responses_stored,
            router_.reasoning,
            router_.cache};
  }

  void watch_fleet(request::Snapshot& snapshot) {
    has_new_fleet_ = false;
    snapshot.config.models = discovery_.models();
    prober_.watch(snapshot.config, snapshot.replica_tls);
  }

  FleetFacts fleet_facts() {
    has_news_ = false;
    FleetFacts facts{prober_.replicas(), {}, router_.directory};
    for (const fleet::Replica& replica : facts.replicas) {
      if (monitor_.honours_salts(replica.id)) facts.honouring_salts.insert(replica.id);
    }
    return facts;
  }

  // The snapshot must be published next.
  net::Task<> complete(request::Snapshot& snapshot) {
    const FleetFacts facts = fleet_facts();
    telemetry::LabelValues subjects;
    const std::function<void()> build = [&] {
      build_catalogs(snapshot, facts);
      subjects = label_values_of(snapshot);
    };
    co_await net::run_apart(control_, build);
    router_.metrics.keep_only(std::move(subjects));
  }

  [[nodiscard]] size_t connections() const {
    return server_->connections() + (envoy_server_ ? envoy_server_->connections() : 0);
  }

  [[nodiscard]] admin::ServerStatus status() const {
    return {prober_.has_probed_all() && monitor_.has_read_all() && !has_news_ && !has_new_fleet_ && !is_updating_ &&
                keys_.has_tried() && discovery_.has_tried_all() && (!peer_sync_ || peer_sync_->has_tried()),
            drain_deadline_.has_value(),
            connections(),
            admin_server_->address(),
            peer_sync_ ? std::optional(peer_sync_->is_up()) : std::nullopt,
            discovery_.failing()};
  }

  void publish(request::Snapshot snapshot) {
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
    if (auto before = router_.snapshot()) retired_.push_back(std::move(before));
    router_.publish(std::move(snapshot), Clock::now());
    prober_.report_failures();
    const auto published = router_.snapshot();
    monitor_.watch(published->catalog, published->config, published->replica_tls);
  }

  // A reload that is still pending gives way to this one.
  net::Task<> begin_reload() {
    const auto serving = router_.snapshot();
    const std::function<void()> read = [&] {
      const config::Config& before = serving->config;
      config::Config config = load_();
      if (config.listen != before.listen || config.admin_listen != before.admin_listen ||
          config.envoy.listen != before.envoy.listen || config.threads != before.threads) {
        log::warn("listen, admin.listen, ext_proc.listen and threads change only with a restart");
      }
      config.envoy.listen = before.envoy.listen;
      pending_ = prepare(std::move(config), serving->models, pending_ ? pending_->snapshot.models : analysis::Models());
    };
    co_await net::run_apart(control_, read);
    pending_deadline_ = Clock::now() + kLongestLoading;
    if (state_of_needed_encoders(pending_->snapshot, *serving) == classify::EncoderState::kLoading)
      log::info("the old configuration serves until the new one's encoders have loaded");
  }

  net::Task<> try_to_finish_reload() {
    request::Snapshot& next = pending_->snapshot;
    const classify::EncoderState encoders = state_of_needed_encoders(next, *router_.snapshot());
    if (encoders == classify::EncoderState::kLoading && Clock::now() < pending_deadline_) co_return;
    if (encoders != classify::EncoderState::kReady) {
      fail(Fault::kBadConfig, "cannot load the encoder or signal that it needs",
           encoders == classify::EncoderState::kLoading ? concat("that took over ", kLongestLoading / 1min, " minutes")
                                                        : "the warning above says why",
           "fix that, and reload again");
    }
    // This is the last step that can fail.
    const std::function<void()> move_state = [&] { keep_state(next.config); };
    co_await net::run_apart(control_, move_state);
    if (peer_sync_ && peer_sync_->settings() != next.config.shared) co_await discard(std::move(peer_sync_));
    discovery_.watch(next.config);
    watch_fleet(next);
    co_await complete(next);
    apply(std::move(*pending_));
    pending_.reset();
    router_.metrics.count_reload(true);
    log::info("reloaded the configuration");
  }

  net::Task<> advance_reload() {
    try {
      if (std::exchange(wants_reload_, false)) co_await begin_reload();
      co_await try_to_finish_reload();
      co_return;
    } catch (const std::exception& failure) {
      log::warn(concat("the reload failed, so the old configuration stays: ", failure.what()));
      router_.metrics.count_reload(false);
    }
    co_await discard(std::move(pending_));
    pending_.reset();
  }

  net::Task<> refresh_fleet() {
    request::Snapshot next;
    const std::function<void()> copy = [&] { next = *router_.snapshot(); };
    co_await net::run_apart(control_, copy);
    if (has_new_fleet_) watch_fleet(next);
    co_await complete(next);
    publish(std::move(next));
  }

  // Destroying these can wait for their threads, or free thousands of tenants.
  template <class Owner>
  net::Task<> discard(Owner&& owner) {
    std::optional<Owner> taken(std::forward<Owner>(owner));
    const std::function<void()> destroy = [&] { taken.reset(); };
    co_await net::run_apart(control_, destroy);
  }

  net::Task<> discard_unused_snapshots() {
    const auto unused = std::ranges::partition(retired_, [](const auto& one) { return one.use_count() > 1; });
    if (unused.empty()) co_return;
    decltype(retired_) taken(std::make_move_iterator(unused.begin()), std::make_move_iterator(unused.end()));
    retired_.erase(unused.begin(), unused.end());
    co_await discard(std::move(taken));
  }

  // After the start, only this publishes snapshots, so each is built on the one before it.
  net::Task<> keep_current() {
    while (!is_stopping_) {
      is_updating_ = true;
      try {
        if ((wants_reload_ || pending_) && !drain_deadline_) co_await advance_reload();
        const bool has_new_tenants =
            router_.snapshot()->config.tenancy.stored_revision != router_.directory.tenants_revision();
        if (has_news_ || has_new_fleet_ || has_new_tenants) co_await refresh_fleet();
        co_await discard_unused_snapshots();
      } catch (const std::exception& failure) {
        log::warn(concat("cannot update the fleet: ", failure.what()));
      }
      is_updating_ = false;
      co_await noted_.wait_until(Clock::now() + kTick);
    }
    has_stopped_updating_ = true;
  }

  void shut_down() {
    const bool is_second = drain_deadline_.has_value();
    drain_deadline_ = Clock::now() + (is_second ? Duration() : router_.snapshot()->config.timeouts.drain);
    if (is_second) return;
    log::info("draining: open requests may finish; a second signal ends them");
    router_.background.close();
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
      keys_.tick();
      exporter_.tick();
      if (envoy_server_) processor_status_.is_ready = admin_.why_not_ready().empty();
      if (Clock::now() < next_prune) continue;
      next_prune = Clock::now() + kPruneInterval;
      router_.cache.expire(std::chrono::system_clock::now());
      for (size_t i = 0; i < loops_.size(); ++i) loops_[i].post([this, i] { handlers_[i].pool.prune(Clock::now()); });
    }
    if (const size_t open = connections()) log::warn(concat("closing ", open, " connections that did not finish"));
    for (net::Server* server : {server_.get(), admin_server_.get(), envoy_server_.get()}) {
      if (server != nullptr) server->abort();
    }
    note(is_stopping_);
    while (!has_stopped_updating_) co_await net::sleep(control_, 1ms);
    discovery_.stop();
    prober_.stop();
    monitor_.stop();
    keys_.stop();
    while (connections() + admin_server_->connections() + router_.background.taken() > 0 || !prober_.is_idle() ||
           !monitor_.is_idle() || !keys_.is_idle() || !discovery_.is_idle() || !exporter_.is_idle())
      co_await net::sleep(control_, 1ms);
    exporter_.flush();
    while (!exporter_.is_idle()) co_await net::sleep(control_, 1ms);
    for (net::Loop& loop : loops_) loop.stop();
    control_.stop();
  }

  template <class Change>
  void update_rank(RankId id, Change change) {
    router_.dispatcher.with([&](schedule::Scheduler& scheduler) { scheduler.update(id, change); });
  }

  fleet::Monitor::Events monitor_events() {
    using schedule::Rank;
    using schedule::Scheduler;
    return {
        [this](ReplicaId id, std::vector<Gauges> ranks) {
          router_.dispatcher.with([&](Scheduler& s) { s.take_gauges(id, std::move(ranks), Clock::now()); });
        },
        [this](ReplicaId id, bool is_asleep) {
          router_.dispatcher.with([&](Scheduler& s) { s.set_asleep(id, is_asleep); });
        },
        [this](ReplicaId id) { router_.dispatcher.with([&](Scheduler& s) { s.note_empty_cache(id, Clock::now()); }); },
        {[this](RankId id, fleet::KvMirror::Loss loss) {
           update_rank(id, [&](Rank& rank) { rank.index().evicted(loss.entry, loss.kept_share); });
         },
         [this](RankId id) { update_rank(id, [](Rank& rank) { rank.index().clear(); }); },
         [this](RankId id, bool is_trusted) { update_rank(id, [&](Rank& rank) { rank.set_mirrored(is_trusted); }); },
         [this](std::string_view result) { router_.metrics.count_kv_event(result); }},
        [this] { has_news_ = true; }};
  }

  // The loops come first and so go last: the encoder's threads may still post to them.
  net::Loop control_;
  std::deque<net::Loop> loops_;
  const std::function<config::Config()>& load_;
  request::Router router_;
  reasoning::LearnedFile learned_file_{router_.reasoning};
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
  fleet::Discovery discovery_{control_, [this] { note(has_new_fleet_); }};
  tenants::JwksReader keys_{control_, router_.keyring};
  telemetry::SpanExporter exporter_{control_, router_.spans, router_.metrics,
                                    [this] { return router_.snapshot()->config.telemetry.otlp; }};
  std::unique_ptr<cluster::PeerSync> peer_sync_;
  std::optional<Prepared> pending_;  // A reload that waits for its encoders.
  Instant pending_deadline_;
  std::vector<std::shared_ptr<const request::Snapshot>> retired_;
  net::Event noted_{control_};
  bool wants_reload_ = false;
  bool has_new_fleet_ = false;
  bool is_updating_ = false;
  bool is_stopping_ = false;
  bool has_stopped_updating_ = false;
  bool has_news_ = false;  // Of replicas. It is published once a tick, since a large fleet has much of it at once.
  envoy::ProcessorStatus processor_status_;
  std::deque<ThreadHandlers> handlers_;
  admin::Admin admin_{router_, [this] { return status(); }};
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
