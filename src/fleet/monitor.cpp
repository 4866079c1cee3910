#include "fleet/monitor.h"

#include "base/log.h"
#include "fleet/cache_loss.h"
#include "fleet/checks.h"
#include "fleet/gauges.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::fleet {
namespace {

constexpr Duration kTimeout = 5s;
constexpr Duration kWithoutMetrics = 10s;
constexpr Duration kBetweenDiscoveries = 30s;
constexpr Duration kBetweenSamples = 50ms;

}  // namespace

struct Monitor::Target {
  Target(net::Loop& loop, Replica known) : replica(std::move(known)), pause(loop) {}

  Replica replica;
  std::shared_ptr<const Model> model;
  net::Event pause;
  net::HttpCall* calls[2] = {};
  std::optional<bool> honours_salts;
  CacheLossDetector cache_loss;
  std::vector<uint32_t> labels{0};  // Of its ranks.
  uint32_t followed_ranks = 0;
  bool has_read = false;
  bool is_asleep = false;
  bool retired = false;
};

void Monitor::watch(const Catalog& catalog, const config::Config& config, net::TlsContext tls) {
  interval_ = config.scheduling.poll;
  avoids_sleeping_ = config.health.avoids_sleeping;
  const bool begins_checks = !std::exchange(checks_salts_, config.tenancy.requires_salts) && checks_salts_;
  tls_ = std::move(tls);
  auto before = std::exchange(targets_, {});
  for (const Model& model : catalog.models()) {
    const auto shared = std::make_shared<Model>(model);
    for (const auto& [id, dialect] : model.dialects) {
      if (dialect->server.is_hosted || targets_.contains(id)) continue;
      const auto kept = before.extract(id);
      const auto& target = targets_[id] =
          kept ? kept.mapped() : std::make_shared<Target>(loop_, catalog.replicas().at(id));
      target->model = shared;
      if (!kept) net::spawn(keep_reading(target));
      if (kept && begins_checks) target->pause.waker()();
    }
  }
  for (const auto& [id, target] : before) {
    target->retired = true;
    target->pause.waker()();
    for (net::HttpCall* call : target->calls) {
      if (call != nullptr) call->cancel();
    }
  }
}

bool Monitor::honours_salts(ReplicaId replica) const {
  const auto target = targets_.find(replica);
  return target != targets_.end() && target->second->honours_salts == true;
}

bool Monitor::has_read_all() const {
  return std::ranges::all_of(targets_, [](const auto& entry) { return entry.second->has_read; });
}

// An answer without known metrics counts as awake, or a replica that stopped publishing them would never return.
void Monitor::take_reading(Target& target, const std::vector<Gauges>& ranks) {
  const ReplicaId id = target.replica.id;
  const Gauges server = of_server(ranks);
  if (!ranks.empty()) {
    if (std::exchange(target.labels, labels_of(ranks)).size() != ranks.size())
      log::info(concat("replica ", target.replica.name, " has ", ranks.size(), " data-parallel ranks"));
    gauges_(id, ranks);
    if (target.cache_loss.shows_loss(server)) cache_emptied_(id);
  }
  const bool is_asleep = avoids_sleeping_ && server.is_asleep;
  if (std::exchange(target.is_asleep, is_asleep) == is_asleep) return;
  log::info(concat("replica ", target.replica.name, is_asleep ? " is asleep, and gets no requests" : " is awake"));
  asleep_(id, is_asleep);
}

// Ranks beyond the sources are no longer followed.
void Monitor::follow(Target& target, const std::vector<KvFeed::Source>& sources, bool afresh) {
  const uint32_t before = std::exchange(target.followed_ranks, static_cast<uint32_t>(sources.size()));
  for (uint32_t number = 0; number < std::max(before, target.followed_ranks); ++number) {
    const RankId rank{target.replica.id, number};
    const bool has_events = number < sources.size() && !sources[number].events.empty();
    feed_.subscribe(rank, has_events ? std::optional(sources[number]) : std::nullopt, afresh);
    const std::lock_guard lock(mutex_);
    has_events ? static_cast<void>(takes_sample_.try_emplace(rank, true))
               : static_cast<void>(takes_sample_.erase(rank));
  }
}

// One that has been down may have come back as something else.
net::Task<> Monitor::look_again(Target& target, Checker& checker, bool was_down) {
  const std::vector<KvFeed::Source> sources = co_await checker.kv_sources(target.labels);
  follow(target, sources, was_down);
  if (!checks_salts_ || target.honours_salts || target.retired) co_return;
  const Finding finding = co_await checker.salt();
  target.honours_salts = finding.works;
  if (target.retired) co_return;
  if (finding.works != true)
    log::warn(concat("replica ", target.replica.name,
                     " is not shown to honour salts, so tenants cannot share it: ", finding.detail));
  loop_.post(salts_changed_);
}

net::Task<> Monitor::keep_reading(std::shared_ptr<Target> target) {
  ++running_;
  const ReplicaId id = target->replica.id;
  bool was_down = false;
  bool checked_salts = false;
  for (Instant next_look; !target->retired;) {
    const std::shared_ptr<const Model> model = target->model;
    Checker checker(pool_, target->replica.url, tls_, *model, model->dialect_of(id), target->calls);
    const net::FetchResult metrics = co_await checker.ask("/metrics", "", kTimeout);
    const std::vector<Gauges> ranks = parse_gauges(metrics.status == 200 ? metrics.body : "");
    metrics.status > 0 ? take_reading(*target, ranks) : target->cache_loss.note_silence();
    target->has_read = true;
    // A check would hang in a sleeping replica's queue, and its waking would go unseen.
    const bool can_look = metrics.status > 0 && !target->is_asleep && !target->retired;
    const bool has_new_ranks = target->followed_ranks != target->labels.size();
    if (can_look && (was_down || has_new_ranks || Clock::now() >= next_look || checked_salts != checks_salts_)) {
      next_look = Clock::now() + kBetweenDiscoveries;
      checked_salts = checks_salts_;
      co_await look_again(*target, checker, was_down);
    }
    was_down = !can_look && (was_down || (metrics.status == 0 && !metrics.timed_out));
    if (was_down && !target->retired && std::exchange(target->honours_salts, std::nullopt) == true)
      loop_.post(salts_changed_);
    pool_.prune(Clock::now());
    const Instant next =
        Clock::now() + (!ranks.empty() || metrics.status == 0 || checks_salts_ ? interval_ : kWithoutMetrics);
    if (!target->retired) co_await target->pause.wait_until(next);
  }
  if (!targets_.contains(id)) follow(*target, {}, false);
  --running_;
}

bool Monitor::wants_sample_prompt(RankId rank) {
  const std::lock_guard lock(mutex_);
  const auto found = takes_sample_.find(rank);
  return found != takes_sample_.end() && std::exchange(found->second, false);
}

void Monitor::take_sample_prompt(SamplePrompt sample) {
  loop_.post([this, sample = std::move(sample)]() mutable {
    const auto target = targets_.find(sample.rank.replica);
    if (target != targets_.end()) net::spawn(tokenize(target->second, std::move(sample)));
  });
}

net::Task<> Monitor::tokenize(std::shared_ptr<Target> target, SamplePrompt sample) {
  ++running_;
  const auto request = json::Document::parse(sample.body, {.depth = 10'000});
  const json::Value body = request ? request->root() : json::Value();
  json::Writer out;
  out.begin_object();
  for (const std::string_view key : {"model", "prompt", "messages", "tools", "documents", "chat_template_kwargs",
                                     "reasoning_effort", "continue_final_message", "add_generation_prompt"}) {
    if (body[key].is_set()) out.key(key).raw(body[key].raw());
  }
  const std::shared_ptr<const Model> model = target->model;
  Checker checker(pool_, target->replica.url, tls_, *model, model->dialect_of(target->replica.id), target->calls + 1);
  net::Task<net::FetchResult> asking = checker.ask("/tokenize", out.end_object().take(), kTimeout);
  const net::FetchResult answer = co_await asking;
  if (const auto reply = json::Document::parse(answer.body); reply && answer.status == 200) {
    std::vector<uint32_t> tokens;
    for (const json::Value token : reply->root()["tokens"].items())
      tokens.push_back(static_cast<uint32_t>(token.integer().value_or(0)));
    feed_.watch(sample.rank, sample.entry, sample.adapter, body["cache_salt"].string(), tokens);
  }
  if (!target->retired) co_await net::sleep(loop_, kBetweenSamples);
  const std::lock_guard lock(mutex_);
  if (const auto found = takes_sample_.find(sample.rank); found != takes_sample_.end()) found->second = true;
  --running_;
}

}  // namespace reckon::fleet
