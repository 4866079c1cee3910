#include "cluster/learning_sync.h"

#include "base/text.h"

namespace reckon::cluster {
namespace {

constexpr Duration kBetweenCosts = 2s;

std::optional<TenantId> id_of_tenant(const config::Tenancy& tenancy, const std::string& name) {
  if (tenancy.tenants.empty()) return name == "anonymous" ? std::optional(TenantId::kAnonymous) : std::nullopt;
  const config::Tenant* tenant = tenancy.named(name);
  return tenant != nullptr ? std::optional(tenant->id) : std::nullopt;
}

}  // namespace

LearningSync::LearningSync(reasoning::Memory& memory, const store::OperatorOverrides& overrides, std::string prefix,
                           std::string id)
    : memory_(memory), overrides_(overrides), prefix_(std::move(prefix)), id_(std::move(id)) {
  memory_.comparisons.set_open(true);
}

LearningSync::~LearningSync() { memory_.comparisons.set_open(false); }

void LearningSync::sync(store::Valkey& valkey, const config::Config& config) {
  if (config.reasoning.max_loss) sync_comparisons(valkey, config);
  if (!config.reads_subject() || Clock::now() < next_costs_) return;
  sync_costs(valkey, config);
  next_costs_ = Clock::now() + kBetweenCosts;
}

void LearningSync::sync_comparisons(store::Valkey& valkey, const config::Config& config) {
  const std::string stream = prefix_ + "comparisons";
  std::vector<store::Valkey::Command> commands;
  for (std::string& text : memory_.comparisons.collect())
    commands.push_back({"XADD", stream, "MAXLEN", "~", "10000", "*", id_, std::move(text)});
  commands.push_back({"XREAD", "COUNT", "256", "STREAMS", stream, read_up_to_});
  const std::vector<store::Valkey::Reply> replies = valkey.run(commands);
  for (const store::Valkey::Reply& read : replies.back().items) {
    if (read.items.size() != 2) continue;
    for (const store::Valkey::Reply& entry : read.items[1].items) {
      if (entry.items.size() != 2 || entry.items[1].items.size() != 2) continue;
      read_up_to_ = entry.items[0].text;
      if (entry.items[1].items[0].text != id_) take_comparison(entry.items[1].items[1].text, config);
    }
  }
}

void LearningSync::take_comparison(std::string_view text, const config::Config& config) {
  std::optional<reasoning::ComparisonOutbox::Item> item = reasoning::ComparisonOutbox::read(text);
  const std::optional<TenantId> tenant = item ? id_of_tenant(config.tenancy, item->loop.tenant_name) : std::nullopt;
  // It has another key if its tenant has been forgotten since.
  if (!item || !tenant ||
      item->loop.key_check != reasoning::WordKey::of(config, overrides_, item->loop.tenant_name).check)
    return;
  item->loop.tenant = *tenant;
  const auto loop = memory_.loops.find_or_add(item->loop, std::chrono::system_clock::now());
  // A loop that was read from the file has learnt from the older ones.
  if (loop && item->time > loop->saved())
    loop->with([&](reasoning::LossController& controller, Random& /*random*/) { controller.learn(item->comparison); });
}

// A field is "TENANT_ID MODEL", and its value "REPLIES LOG_FACTOR EPOCH". The one with the most replies counts.
void LearningSync::sync_costs(store::Valkey& valkey, const config::Config& config) {
  const std::string hash = prefix_ + "costs";
  std::map<TenantId, std::string> epochs{{TenantId::kAnonymous, ""}};
  for (const config::Tenant& tenant : config.tenancy.tenants)
    epochs[tenant.id] = overrides_.get("epoch/tenant/" + tenant.name);

  std::vector<store::Valkey::Command> commands;
  std::map<std::string, uint64_t> shared_replies;
  const std::vector<store::Valkey::Reply> all = valkey.run({{"HGETALL", hash}})[0].items;
  for (size_t i = 0; i + 1 < all.size(); i += 2) {
    const std::string& field = all[i].text;
    const size_t space = field.find(' ');
    const std::vector<std::string_view> value = split(all[i + 1].text, ' ');
    const auto epoch = epochs.find(static_cast<TenantId>(parse_number<uint32_t>(field.substr(0, space)).value_or(0)));
    if (space == std::string::npos || value.size() != 3 || epoch == epochs.end()) continue;
    if (value[2] != concat(hash64(epoch->second))) {
      commands.push_back({"HDEL", hash, field});
      continue;
    }
    shared_replies[field] = parse_number<uint64_t>(value[0]).value_or(0);
    memory_.costs.take(
        {{epoch->first, field.substr(space + 1)}, parse_number<double>(value[1]).value_or(0), shared_replies[field]});
  }
  for (const auto& [key, log_factor, replies] : memory_.costs.factors()) {
    const std::string field = concat(static_cast<uint32_t>(key.tenant), " ", key.model);
    if (epochs.contains(key.tenant) && replies > shared_replies[field])
      commands.push_back({"HSET", hash, field, concat(replies, " ", log_factor, " ", hash64(epochs[key.tenant]))});
  }
  valkey.run(commands);
}

}  // namespace reckon::cluster
