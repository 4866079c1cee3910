#include "fleet/prober.h"

#include "base/log.h"
#include "base/network.h"
#include "base/text.h"
#include "net/resolve.h"

namespace reckon::fleet {
namespace {

constexpr Duration kListingInterval = 10s;  // Adapters come and go while a replica runs.
constexpr Duration kIntervalWhileDown = 500ms;

}  // namespace

struct Prober::Settings {
  config::Health health;
  net::TlsContext tls;
  bool needs_endpoints;
};

struct Prober::Target {
  Target(net::Loop& loop, Replica known) : replica(std::move(known)), pause(loop) {
    if (!has_name()) replica.endpoint = replica.url.address.text();
  }

  [[nodiscard]] bool has_name() const { return !Network::parse(replica.url.address.host); }

  void retire() {
    retired = true;
    pause.waker()();
    if (call != nullptr) call->cancel();
  }

  Replica replica;
  std::string api_key;
  std::vector<std::string> expected;  // The configured names. An empty one is to be filled from the listing.
  std::optional<bool> healthy;
  bool missed_last = false;
  Instant next_listing;
  std::string complaint;
  net::Event pause;
  net::HttpCall* call = nullptr;
  bool retired = false;
};

void Prober::watch(const config::Config& config, net::TlsContext tls) {
  settings_ = std::make_shared<Settings>(Settings{config.health, std::move(tls), config.envoy.listen.has_value()});
  std::vector<std::shared_ptr<Target>> before = std::exchange(targets_, {});
  std::vector<std::shared_ptr<Target>> fresh;
  const auto url_of = [](const auto& target) -> const Url& { return target->replica.url; };
  for (const config::Model& model : config.models) {
    for (const Url& url : model.all_replicas()) {
      auto target = std::ranges::find(targets_, url, url_of);
      if (target == targets_.end()) {
        const auto kept = std::ranges::find(before, url, url_of);
        if (kept == before.end())
          fresh.push_back(std::make_shared<Target>(loop_, Replica{ReplicaId{next_id_++}, url, url.text()}));
        target = targets_.insert(target, kept != before.end() ? *kept : fresh.back());
        if (kept != before.end()) before.erase(kept);
        (*target)->expected.clear();
        (*target)->api_key = model.api_key;
        (*target)->next_listing = {};
      }
      (*target)->expected.push_back(model.name);
    }
  }
  for (const auto& target : before) target->retire();
  for (const auto& target : fresh) net::spawn(keep_probing(target));
}

void Prober::stop() {
  for (const auto& target : targets_) target->retire();
}

void Prober::report_failures() const {
  for (const auto& target : targets_) {
    if (target->healthy == false) events_.health(target->replica.id, false);
  }
}

std::vector<Replica> Prober::replicas() const {
  std::vector<Replica> all;
  all.reserve(targets_.size());
  for (const auto& target : targets_) all.push_back(target->replica);
  return all;
}

bool Prober::has_probed_all() const {
  return std::ranges::all_of(targets_, [](const auto& target) { return target->healthy.has_value(); });
}

net::Task<> Prober::keep_probing(std::shared_ptr<Target> target) {
  ++running_;
  while (!target->retired) {
    co_await probe(*target);
    pool_.prune(Clock::now());
    const Duration interval = settings_->health.interval;
    const Duration pause = target->healthy == true ? interval : std::min(interval, kIntervalWhileDown);
    if (!target->retired) co_await target->pause.wait_until(Clock::now() + pause);
  }
  --running_;
}

net::Task<> Prober::probe(Target& target) {
  const Answer health = co_await get(target, settings_->health.path);
  // A server without the health route is alive all the same, and a busy one may miss a single probe.
  bool healthy = health.status > 0 && health.status < 500;
  const bool missed_before = std::exchange(target.missed_last, health.timed_out);
  if (target.retired || (health.timed_out && !missed_before && target.healthy == true)) co_return;

  std::string complaint = target.complaint;
  if (!healthy) {
    target.next_listing = {};
    complaint =
        concat("is down: ", health.status > 0 ? concat("its health check answers ", health.status) : health.body,
               ". Check that the server is running at that address; Reckon keeps trying");
  } else if (Clock::now() >= target.next_listing) {
    if (settings_->needs_endpoints && target.has_name()) co_await locate(target);
    const Answer listing = co_await get(target, "/v1/models");
    if (target.retired) co_return;
    complaint = take_listing(target, listing);
    healthy = !target.replica.listed.empty() || std::ranges::count(target.expected, "") == 0;
    if (healthy) target.next_listing = Clock::now() + kListingInterval;
  }
  if (complaint != std::exchange(target.complaint, complaint) && !complaint.empty()) {
    log::warn(concat("replica ", target.replica.name, " ", complaint));
  }
  if (healthy && target.healthy != true) log::info(concat("replica ", target.replica.name, " is up"));
  target.healthy = healthy;
  events_.health(target.replica.id, healthy);
}

net::Task<> Prober::locate(Target& target) {
  const auto found = co_await net::resolve(loop_, target.replica.url.address.host);
  if (!found || found->empty() || target.retired) co_return;
  const std::string endpoint = HostPort{found->front(), target.replica.url.address.port}.text();
  if (std::exchange(target.replica.endpoint, endpoint) != endpoint) events_.listing_changed();
}

// Returns what the operator should hear about the listing, if anything.
std::string Prober::take_listing(Target& target, const Answer& answer) const {
  const std::vector<Listed> listed = parse_listing(answer.status == 200 ? answer.body : "");
  if (listed.empty()) {
    if (std::ranges::count(target.expected, "") == 0) return "";
    if (answer.status == 401 || answer.status == 403) {
      return "wants an API key for /v1/models. Set RECKON_BACKEND_KEY, or the model's api_key";
    }
    return concat("lists no model: ", answer.status > 0 ? concat("/v1/models answers ", answer.status) : answer.body,
                  ". Check that the URL is an OpenAI-style server's, or name the model in a configuration file");
  }
  if (listed != std::exchange(target.replica.listed, listed)) events_.listing_changed();
  for (const std::string& name : target.expected) {
    if (!name.empty() && std::ranges::count(listed, name, &Listed::name) == 0) {
      return concat("does not list ", quote(name), ", but ", quote(listed[0].name), ". Check the model's name");
    }
  }
  return "";
}

net::Task<Prober::Answer> Prober::get(Target& target, std::string path) {
  net::FetchRequest wanted{
      target.replica.url,        settings_->tls, "GET", std::move(path), {"user-agent", "reckon"}, "",
      settings_->health.timeout, &target.call};
  if (!target.api_key.empty()) wanted.headers.add("authorization", "Bearer " + target.api_key);
  co_return co_await net::fetch(pool_, wanted);
}

}  // namespace reckon::fleet
