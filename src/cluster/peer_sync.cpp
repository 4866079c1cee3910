#include "cluster/peer_sync.h"

#include "base/crypto.h"
#include "base/log.h"
#include "json/document.h"
#include "json/writer.h"

namespace reckon::cluster {
namespace {

using store::Valkey;
using Use = tenants::Quotas::Use;

constexpr Duration kBetweenRounds = 20ms;
constexpr Duration kBetweenAttempts = 250ms;
constexpr uint64_t kRoundsPerOverrides = 10;
constexpr Duration kSilentIfGone = 3s;
constexpr Duration kForgottenAfter = 1min;
constexpr size_t kMostPeers = 256;

struct Stream {
  std::string_view name;
  std::string_view length;  // In rounds that had something to tell.
};
constexpr Stream kStreams[] = {{"prompts", "256"}, {"owners", "100000"}};

// Since `before`, but no more than still counts: a long silence must not come back as a long debt.
double news_of(double total, double before, double spent) { return std::min(total - before, spent); }

}  // namespace

PeerSync::PeerSync(LocalState local, config::SharedStore settings, net::TlsContext tls)
    : local_(std::move(local)),
      settings_(std::move(settings)),
      tls_(std::move(tls)),
      id_(random_hex(8)),
      learning_(local_.reasoning, local_.overrides, key(""), id_),
      cache_(local_.cache, key(""), id_) {
  local_.prompts_sent.set_open(true);
  local_.responses_stored.set_open(true);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

PeerSync::~PeerSync() {
  thread_ = {};
  local_.prompts_sent.set_open(false);
  local_.responses_stored.set_open(false);
  peers_.clear();
  take_reports();
}

void PeerSync::use_tls(net::TlsContext tls) {
  const std::lock_guard lock(tls_mutex_);
  tls_ = std::move(tls);
}

net::TlsContext PeerSync::tls() {
  const std::lock_guard lock(tls_mutex_);
  return tls_;
}

void PeerSync::run(const std::stop_token& stop) {
  std::optional<Valkey> valkey;
  const auto sync = [&] {
    if (!valkey) valkey.emplace(*settings_.address, tls().get(), settings_.username, settings_.password);
    if (!is_up_ || rounds_ % kRoundsPerOverrides == 0 || stop.stop_requested()) sync_overrides(*valkey);
    sync_outboxes(*valkey);
    sync_reports(*valkey);
    learning_.sync(*valkey, *local_.config());
    cache_.sync(*valkey, local_.config()->cache);
  };
  for (bool is_last = false; !is_last; std::this_thread::sleep_for(is_up_ ? kBetweenRounds : kBetweenAttempts)) {
    is_last = stop.stop_requested();
    try {
      if (is_last && !is_up_) break;
      sync();
      if (!is_up_.exchange(true)) log::info("sharing state through Valkey at " + settings_.address->text());
    } catch (const Failure& failure) {
      valkey.reset();
      if (is_up_.exchange(false) || !has_tried_)
        log::warn(concat("quotas and operator overrides are not shared until Valkey is back: ", failure.what()));
    }
    take_reports();
    has_tried_ = true;
  }
}

std::string PeerSync::own_report() {
  json::Writer out;
  out.begin_object().field("round", ++rounds_).key("use").begin_object();
  const auto config = local_.config();
  for (const config::Tenant& tenant : config->tenancy.tenants) {
    const Use use = local_.quotas.own_use(tenant.quota, Clock::now());
    if (use.requests == 0) continue;
    out.array(tenant.name, std::array{use.requests, use.tokens, static_cast<double>(use.open), use.spent_requests,
                                      use.spent_tokens});
  }
  out.end_object().key("load").begin_object();
  local_.dispatcher.with([&](const schedule::Scheduler& scheduler) {
    for (const auto& [id, replica] : scheduler.replicas()) {
      for (const schedule::Rank* rank : replica.ranks()) {
        if (rank->in_flight() > 0) out.field(concat(rank->identity), rank->in_flight());
      }
    }
  });
  return out.end_object().end_object().take();
}

void PeerSync::sync_reports(Valkey& valkey) {
  const std::string routers = key("routers");
  const std::vector<Reply> all = valkey.run({{"HSET", routers, id_, own_report()}, {"HGETALL", routers}})[1].items;
  const Instant now = Clock::now();
  std::map<std::string, Peer> listed;
  for (size_t i = 0; i + 1 < all.size() && listed.size() < kMostPeers; i += 2) {
    if (all[i].text == id_) continue;
    // One that was there before us counts as alive only once its report has changed.
    Peer peer = peers_.contains(all[i].text) ? peers_[all[i].text] : Peer{all[i + 1].text, now - kSilentIfGone};
    if (std::exchange(peer.report, all[i + 1].text) != all[i + 1].text) peer.heard = now;
    if (now > peer.heard + kForgottenAfter && is_up_) valkey.run({{"HDEL", routers, all[i].text}});
    listed[all[i].text] = std::move(peer);
  }
  // One that an emptied Valkey no longer lists may be about to come back, with its totals.
  for (auto& [id, peer] : peers_) {
    if (!is_up_) peer.heard = now - kSilentIfGone;
    if (now < peer.heard + kForgottenAfter) listed.try_emplace(id, std::move(peer));
  }
  peers_ = std::move(listed);
}

void PeerSync::take_reports() {
  const Instant now = Clock::now();
  std::map<std::string, Use> news;
  std::map<uint64_t, size_t> loads;
  size_t alive = 0;
  for (auto& [id, peer] : peers_) {
    const auto report = json::Document::parse(peer.report);
    const bool is_alive = now < peer.heard + kSilentIfGone;
    if (!report || !is_alive) continue;
    const bool is_first = peer.use.try_emplace("").second;
    ++alive;
    for (const auto [tenant, numbers] : report->root()["use"].members()) {
      const auto at = [row = numbers](size_t index) {
        return std::clamp(row.at(index).number().value_or(0), 0.0, 1e15);
      };
      const Use use{at(0), at(1), static_cast<size_t>(at(2)), at(3), at(4)};
      const Use before = std::exchange(peer.use[tenant.string()], use);
      Use& sum = news[tenant.string()];
      sum.open += use.open;
      sum.requests += is_first ? 0 : news_of(use.requests, before.requests, use.spent_requests);
      sum.tokens += is_first ? 0 : news_of(use.tokens, before.tokens, use.spent_tokens);
      if (is_first) sum.spent_requests = std::max(sum.spent_requests, use.spent_requests);
      if (is_first) sum.spent_tokens = std::max(sum.spent_tokens, use.spent_tokens);
    }
    for (const auto [replica, load] : report->root()["load"].members()) {
      loads[parse_number<uint64_t>(replica.string()).value_or(0)] += static_cast<uint32_t>(load.integer().value_or(0));
    }
  }
  const auto config = local_.config();
  for (const config::Tenant& tenant : config->tenancy.tenants) {
    const auto own = news.find(tenant.name);
    local_.quotas.take_others_use(tenant.quota, own != news.end() ? own->second : Use(), is_up_ ? alive : 0, now);
  }
  local_.dispatcher.with([&](schedule::Scheduler& scheduler) { scheduler.take_others_load(loads); });
}

void PeerSync::sync_outboxes(Valkey& valkey) {
  std::vector<Valkey::Command> commands;
  const std::string own[] = {local_.prompts_sent.collect(), local_.responses_stored.collect()};
  for (size_t i = 0; i < std::size(own); ++i) {
    if (!own[i].empty())
      commands.push_back(
          {"XADD", key(kStreams[i].name), "MAXLEN", "~", std::string(kStreams[i].length), "*", id_, own[i]});
  }
  commands.push_back({"XREAD", "COUNT", "256", "STREAMS", key(kStreams[0].name), key(kStreams[1].name), read_up_to_[0],
                      read_up_to_[1]});
  const std::vector<Reply> replies = valkey.run(commands);
  for (const Reply& stream : replies.back().items) {
    if (stream.items.size() != 2) continue;
    const bool is_of_prompts = stream.items[0].text == key(kStreams[0].name);
    for (const Reply& entry : stream.items[1].items) {
      if (entry.items.size() != 2 || entry.items[1].items.size() != 2) continue;
      read_up_to_[is_of_prompts ? 0 : 1] = entry.items[0].text;
      if (entry.items[1].items[0].text != id_) take_outbox(is_of_prompts, entry.items[1].items[1].text);
    }
  }
}

void PeerSync::take_outbox(bool is_of_prompts, std::string_view bytes) {
  for (const PeerOutbox::Item& item : PeerOutbox::read(bytes)) {
    if (is_of_prompts) {
      local_.dispatcher.with([&](schedule::Scheduler& scheduler) {
        scheduler.take_others_prompt(item.replica, item.blocks, item.tenant, Clock::now());
      });
    } else {
      local_.response_owners.put({item.tenant, item.blocks[0].hash}, item.replica);
    }
  }
}

// Two routers may overwrite each other here. The one with the later override then writes it again.
void PeerSync::sync_overrides(Valkey& valkey) {
  const std::vector<Reply> all = valkey.run({{"HGETALL", key("orders")}})[0].items;
  store::OperatorOverrides::All theirs;
  for (size_t i = 0; i + 1 < all.size(); i += 2) {
    const std::string& text = all[i + 1].text;
    const size_t space = text.find(' ');
    const auto time = parse_number<int64_t>(std::string_view(text).substr(0, space));
    if (time && space != std::string::npos) theirs[all[i].text] = {text.substr(space + 1), *time};
  }
  local_.overrides.merge(theirs);
  std::vector<Valkey::Command> commands;
  const auto ours = local_.overrides.all();
  for (const auto& [name, entry] : *ours) {
    if (!theirs.contains(name) || theirs[name].time < entry.time)
      commands.push_back({"HSET", key("orders"), name, concat(entry.time, " ", entry.value)});
  }
  valkey.run(commands);
}

}  // namespace reckon::cluster
