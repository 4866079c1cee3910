#include "fleet/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "json/document.h"

namespace reckon::fleet {

std::vector<Listed> parse_listing(std::string_view body) {
  constexpr size_t kMostListedModels = 1024;
  constexpr size_t kLongestModelName = 512;
  std::vector<Listed> listed;
  const auto document = json::Document::parse(body);
  for (const json::Value row : document ? document->root()["data"].items() : json::Children<json::Value>()) {
    Listed model{row["id"].string(), row["root"].string(), row["parent"].string(), row["max_model_len"].integer(),
                 row["owned_by"].string()};
    if (!model.name.empty() && model.name.size() <= kLongestModelName && listed.size() < kMostListedModels)
      listed.push_back(std::move(model));
  }
  return listed;
}

// One replica's offer of one model.
struct Catalog::Offer {
  const config::Model* entry;
  Listed facts;
  const Replica* replica = nullptr;  // Null for a model that is scaled to nothing: it lacks capacity, but it exists.
  std::string_view pool{};
  bool is_prefill = false;

  [[nodiscard]] const config::Server& server(const config::Config& config) const {
    const config::Server* found = config.servers.named(entry->server);
    for (const std::string& clue : {facts.owner, replica->url.address.host}) {
      if (found == nullptr) found = config.servers.detect(clue);
    }
    return found != nullptr ? *found : *config.servers.named("vllm");
  }
};

Catalog::Catalog(const config::Config& config, const std::vector<Replica>& replicas) {
  for (const Replica& replica : replicas) replicas_.emplace(replica.id, replica);
  std::vector<std::string> names;  // In the order of their first offers.
  std::map<std::string, std::vector<Offer>> offers;
  const auto note = [&](Offer offer) {
    if (!offers.contains(offer.facts.name)) names.push_back(offer.facts.name);
    offers[offer.facts.name].push_back(std::move(offer));
  };
  for (const config::Model& entry : config.models) {
    if (entry.replicas.empty() && !entry.name.empty()) note({&entry, {entry.name}});
    const std::vector<Url> urls = entry.all_replicas();
    for (size_t i = 0; i < urls.size(); ++i) {
      const Replica& replica = *std::ranges::find(replicas, urls[i], &Replica::url);
      const bool is_prefill = i >= entry.replicas.size();
      const std::string_view usual = is_prefill ? config::kPrefillPool : config::kDefaultPool;
      const std::string_view pool = i < entry.pools.size() ? entry.pools[i] : usual;
      if (entry.name.empty()) {
        for (const Listed& listed : replica.listed) note({&entry, listed, &replica, pool, is_prefill});
      } else {
        const auto listed = std::ranges::find(replica.listed, entry.name, &Listed::name);
        note({&entry, listed != replica.listed.end() ? *listed : Listed{entry.name}, &replica, pool, is_prefill});
      }
    }
  }
  for (const std::string& name : names) add(config, offers[name]);
}

// A model can be served under any name, so the name of its weights comes first, and there the last folder.
const config::Family* Catalog::family_of(const config::Config& config, const Offer& offer) const {
  const Listed& facts = offer.facts;
  const config::Family* family = config.families.named(offer.entry->family);
  if (const Model* parent = find(facts.parent); family == nullptr && parent != nullptr)
    family = config.families.named(parent->family.name);
  for (const std::string& clue : {facts.root.substr(facts.root.rfind('/') + 1), facts.root, facts.name}) {
    if (family == nullptr && !clue.empty()) family = config.families.detect(clue);
  }
  return family;
}

void Catalog::add(const config::Config& config, std::span<const Offer> offers) {
  // A replica that has listed the model says more about it than one that is yet to answer.
  const Offer& best = *std::ranges::max_element(
      offers, {}, [](const Offer& offer) { return std::pair(!offer.facts.root.empty(), !offer.facts.owner.empty()); });
  const config::Family* family = family_of(config, best);
  const config::Model& first = *offers[0].entry;
  Model model{best.facts, {}, {}, first.fallback, first.tools, first.images};
  model.kv_events = best.entry->kv_events;
  if (!model.is_adapter() || !first.name.empty()) model.aliases = first.aliases;
  model.apis = first.apis;
  model.prices = first.prices;
  std::map<std::pair<const config::Server*, const config::Model*>, std::shared_ptr<const Dialect>> dialects;
  for (const Offer& offer : offers) {
    if (!model.facts.context) model.facts.context = offer.facts.context;
    if (offer.entry->context > 0) model.facts.context = offer.entry->context;
    model.is_disaggregated = model.is_disaggregated || offer.entry->has_prefill();
    if (offer.is_prefill) model.bootstrap_port = offer.entry->bootstrap_port;
    if (offer.replica == nullptr || model.dialects.contains(offer.replica->id)) continue;
    if (family == nullptr) family = family_of(config, offer);
    const config::Server& server = offer.server(config);
    std::shared_ptr<const Dialect>& dialect = dialects[{&server, offer.entry}];
    if (!dialect) {
      dialect = std::make_shared<Dialect>(
          Dialect{server, family != nullptr ? server.adapt(*family) : config::Family(), offer.entry->api_key});
    }
    (offer.is_prefill ? model.prefill : model.replicas).push_back(offer.replica->id);
    model.pools[offer.replica->id] = offer.pool;
    model.dialects[offer.replica->id] = dialect;
    model.sets_budget = model.sets_budget || (offer.entry->sets_budget && !server.budget.empty());
    model.compares = model.compares && offer.entry->compares.value_or(!server.is_hosted);
    if (!model.family.has_switch()) model.family = dialect->family;
  }
  models_.push_back(std::move(model));
}

Catalog Catalog::for_tenant(const config::Tenant& tenant, const std::set<ReplicaId>& barred) const {
  Catalog own;
  for (Model model : models_) {
    if (!tenant.models.empty() && std::ranges::count(tenant.models, model.name(), &config::Mention::name) == 0)
      continue;
    const auto is_outside_pools = [&](ReplicaId id) {
      return !tenant.pools.empty() && std::ranges::none_of(tenant.pools, [&](const config::Mention& pool) {
        return fold_name(pool.name) == model.pools.at(id);
      });
    };
    std::erase_if(model.replicas, is_outside_pools);
    if (model.replicas.empty() && !tenant.pools.empty()) continue;
    for (std::vector<ReplicaId>* ids : {&model.replicas, &model.prefill}) {
      std::erase_if(*ids, [&](ReplicaId id) { return is_outside_pools(id) || barred.contains(id); });
      for (const ReplicaId id : *ids) own.replicas_.emplace(id, replicas_.at(id));
    }
    own.models_.push_back(std::move(model));
  }
  return own;
}

Catalog Catalog::with_only(const std::vector<std::string>& names) const {
  config::Tenant bound;
  for (const std::string& name : names) bound.models.push_back({name});
  return for_tenant(bound, {});
}

const Model* Catalog::find_by_alias(std::string_view name) const {
  const std::string folded = lower(name);
  const Model* best = nullptr;
  ptrdiff_t longest = -1;
  for (const Model& model : models_) {
    for (const std::string& alias : model.aliases) {
      const ptrdiff_t length = std::ssize(alias) - std::ranges::count(alias, '*');
      if (length <= longest || !matches_wildcard(alias, folded)) continue;
      best = &model;
      longest = length;
    }
  }
  return best;
}

const Model* Catalog::find(std::string_view name) const {
  auto found = std::ranges::find(models_, name, &Model::name);
  if (found == models_.end() && name.find(':') != std::string_view::npos) {
    found = std::ranges::find_if(models_, [&](const Model& model) {
      return model.is_adapter() && name == concat(model.facts.parent, ':', model.name());
    });
  }
  return found != models_.end() ? &*found : nullptr;
}

const Model* Catalog::served_by(ReplicaId replica) const {
  const auto found = std::ranges::find_if(models_, [&](const Model& model) {
    return std::ranges::count(model.replicas, replica) + std::ranges::count(model.prefill, replica) > 0;
  });
  return found != models_.end() ? &*found : nullptr;
}

}  // namespace reckon::fleet
