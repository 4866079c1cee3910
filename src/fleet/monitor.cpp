#include "fleet/monitor.h"

#include "base/text.h"
#include "fleet/gauges.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::fleet {
namespace {

constexpr Duration kTimeout = 5s;
constexpr Duration kWithoutMetrics = 10s;
constexpr Duration kBetweenDiscoveries = 30s;
constexpr Duration kBetweenWitnesses = 50ms;

std::string at_host(const Url& url, uint16_t port) {
  return port == 0 ? "" : "tcp://" + HostPort{url.address.host, port}.text();
}

// Whatever host a replica names, its own is used, so that it cannot send the router anywhere else.
std::string endpoint_of(const Url& url, const std::string& named) {
  const bool is_local = url.address.host == "127.0.0.1" || url.address.host == "localhost" || url.address.host == "::1";
  if (named.starts_with("ipc://")) return is_local ? named : "";
  return named.starts_with("tcp://")
             ? at_host(url, parse_number<uint16_t>(named.substr(named.rfind(':') + 1)).value_or(0))
             : "";
}

// With several ranks behind one address, a prompt's rank is not known, so the estimate stays.
std::optional<KvFeed::Source> read_source(const Url& url, const net::Fetched& answer) {
  const auto document = json::Document::parse(answer.body);
  if (answer.status != 200 || !document || document->root()["1"].exists()) return std::nullopt;
  const json::Value rank = document->root()["0"];
  KvFeed::Source source{endpoint_of(url, rank["endpoint"].string()),
                        endpoint_of(url, rank["replay_endpoint"].string())};
  return source.events.empty() ? std::nullopt : std::optional(source);
}

}  // namespace

struct Monitor::Target {
  Target(net::Loop& loop, Replica known) : replica(std::move(known)), pause(loop) {}

  Replica replica;
  std::string api_key;
  config::KvEvents kv_events;
  net::Event pause;
  net::Call* calls[2] = {};
  bool retired = false;
};

void Monitor::watch(const Catalog& catalog, const config::Config& config, net::TlsContext tls) {
  interval_ = config.scheduling.poll;
  tls_ = std::move(tls);
  auto before = std::exchange(targets_, {});
  for (const Model& model : catalog.models()) {
    for (const ReplicaId id : model.replicas) {
      if (model.is_hosted || targets_.contains(id)) continue;
      const auto kept = before.extract(id);
      const auto& target = targets_[id] =
          kept ? kept.mapped() : std::make_shared<Target>(loop_, catalog.replicas().at(id));
      target->api_key = model.api_key;
      target->kv_events = model.kv_events;
      if (!kept) net::spawn(keep_reading(target));
    }
  }
  for (const auto& [id, target] : before) {
    target->retired = true;
    target->pause.waker()();
    for (net::Call* call : target->calls) {
      if (call != nullptr) call->cancel();
    }
  }
}

net::Task<net::Fetched> Monitor::ask(Target& target, std::string path, std::string body, net::Call** call) {
  net::Wanted wanted{target.replica.url,
                     tls_,
                     body.empty() ? "GET" : "POST",
                     std::move(path),
                     {"content-type", "application/json"},
                     std::move(body),
                     kTimeout,
                     call};
  if (!target.api_key.empty()) wanted.headers.add("authorization", "Bearer " + target.api_key);
  co_return co_await net::fetch(pool_, wanted);
}

net::Task<> Monitor::keep_reading(std::shared_ptr<Target> target) {
  ++running_;
  const ReplicaId id = target->replica.id;
  const Url& url = target->replica.url;
  bool was_down = false;
  for (Instant next_discovery; !target->retired;) {
    const net::Fetched metrics = co_await ask(*target, "/metrics", "", target->calls);
    const std::optional<Gauges> gauges = metrics.status == 200 ? parse_gauges(metrics.body) : std::nullopt;
    if (gauges) gauges_(id, *gauges);
    if (metrics.status > 0 && (was_down || Clock::now() >= next_discovery) && !target->retired) {
      next_discovery = Clock::now() + kBetweenDiscoveries;
      const config::KvEvents settings = target->kv_events;
      std::optional<KvFeed::Source> source;
      if (settings.port != 0) source = {at_host(url, settings.port), at_host(url, settings.replay_port)};
      if (settings.is_on && !source) {
        const net::Fetched answer = co_await ask(*target, "/kv_event_sources", "", target->calls);
        source = read_source(url, answer);
      }
      feed_.subscribe(id, source, was_down);
      const std::lock_guard lock(mutex_);
      source ? static_cast<void>(takes_witness_.try_emplace(id, true)) : static_cast<void>(takes_witness_.erase(id));
    }
    was_down = metrics.status == 0 && (was_down || !metrics.timed_out);

    pool_.prune(Clock::now());
    const Instant next = Clock::now() + (gauges || metrics.status == 0 ? interval_ : kWithoutMetrics);
    if (!target->retired) co_await target->pause.wait_until(next);
  }
  feed_.subscribe(id, std::nullopt);
  const std::lock_guard lock(mutex_);
  takes_witness_.erase(id);
  --running_;
}

bool Monitor::wants_witness(ReplicaId replica) {
  const std::lock_guard lock(mutex_);
  const auto found = takes_witness_.find(replica);
  return found != takes_witness_.end() && std::exchange(found->second, false);
}

void Monitor::take_witness(Witness witness) {
  loop_.post([this, witness = std::move(witness)]() mutable {
    const auto target = targets_.find(witness.replica);
    if (target != targets_.end()) net::spawn(tokenize(target->second, std::move(witness)));
  });
}

net::Task<> Monitor::tokenize(std::shared_ptr<Target> target, Witness witness) {
  ++running_;
  const auto request = json::Document::parse(witness.body, {.depth = 10'000});
  const json::Value body = request ? request->root() : json::Value();
  json::Writer out;
  out.begin_object();
  for (const std::string_view key : {"model", "prompt", "messages", "tools", "documents", "chat_template_kwargs",
                                     "reasoning_effort", "continue_final_message", "add_generation_prompt"}) {
    if (body[key].is_set()) out.key(key).raw(body[key].raw());
  }
  net::Task<net::Fetched> asking = ask(*target, "/tokenize", out.end_object().take(), target->calls + 1);
  const net::Fetched answer = co_await asking;
  if (const auto reply = json::Document::parse(answer.body); reply && answer.status == 200) {
    std::vector<uint32_t> tokens;
    for (const json::Value token : reply->root()["tokens"].items())
      tokens.push_back(static_cast<uint32_t>(token.integer().value_or(0)));
    feed_.watch(witness.replica, witness.visit, witness.adapter, body["cache_salt"].string(), tokens);
  }
  if (!target->retired) co_await net::sleep(loop_, kBetweenWitnesses);
  const std::lock_guard lock(mutex_);
  if (const auto found = takes_witness_.find(witness.replica); found != takes_witness_.end()) found->second = true;
  --running_;
}

}  // namespace reckon::fleet
