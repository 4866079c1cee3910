#include "cluster/cache_sync.h"

#include "base/text.h"

namespace reckon::cluster {
namespace {

constexpr size_t kChangesPerRound = 128;
constexpr size_t kMostAnnounced = 200'000;

}  // namespace

CacheSync::CacheSync(cache::Store& store, std::string prefix, std::string id)
    : store_(store), prefix_(std::move(prefix)), id_(std::move(id)) {
  store_.changes.set_open(true);
}

void CacheSync::sync(store::Valkey& valkey, const config::Cache& settings) {
  send_changes(valkey, settings);
  if (settings.mode != config::CacheMode::kOff) take_changes(valkey);
}

void CacheSync::send_changes(store::Valkey& valkey, const config::Cache& settings) {
  using Kind = cache::Change::Kind;
  const std::vector<cache::Change> changes = store_.changes.oldest(kChangesPerRound);
  if (changes.empty()) return;
  std::vector<store::Valkey::Command> commands;
  for (const auto& [kind, id, entry] : changes) {
    const int64_t left = entry ? (entry->stored + settings.ttl - std::chrono::system_clock::now()) / 1ms : 0;
    if (left > 0) {
      commands.push_back({"SET", entry_key(id), cache::write_entry(*entry), "PX", concat(left)});
    } else {
      commands.push_back({"DEL", entry_key(id)});
    }
    if (kind != Kind::kEvicted)
      commands.push_back({"XADD", stream_key(), "MAXLEN", "~", concat(kMostAnnounced), "*", id_, id});
  }
  valkey.run(commands);
  store_.changes.drop(changes.size());
}

// An announcement says only that an id has changed, and its key says how. So their order does not matter.
void CacheSync::take_changes(store::Valkey& valkey) {
  const std::vector<store::Valkey::Reply> streams =
      valkey.run({{"XREAD", "COUNT", concat(kChangesPerRound), "STREAMS", stream_key(), read_up_to_}})[0].items;
  if (streams.empty() || streams[0].items.size() != 2) return;
  std::string last = read_up_to_;
  std::vector<std::string> ids;
  std::vector<store::Valkey::Command> fetches;
  for (const store::Valkey::Reply& item : streams[0].items[1].items) {
    if (item.items.size() != 2 || item.items[1].items.size() != 2) continue;
    last = item.items[0].text;
    if (item.items[1].items[0].text == id_) continue;
    fetches.push_back({"GET", entry_key(ids.emplace_back(item.items[1].items[1].text))});
  }
  const std::vector<store::Valkey::Reply> values = valkey.run(fetches);
  for (size_t i = 0; i < ids.size(); ++i) {
    cache::EntryPtr entry = cache::read_entry(values[i].text);
    if (entry) {
      store_.put(std::move(entry), cache::Store::Source::kPeer);
    } else {
      store_.remove(ids[i], cache::Store::Source::kPeer);
    }
  }
  read_up_to_ = last;
}

}  // namespace reckon::cluster
