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

Catalog::Catalog(const config::Config& config, const std::vector<Replica>& replicas) {
  for (const Replica& replica : replicas) replicas_.emplace(replica.id, replica);
  for (const config::Model& entry : config.models) {
    // A model that is scaled to nothing lacks capacity, but it exists.
    if (entry.replicas.empty() && !entry.name.empty())
      models_.push_back({{entry.name}, {}, {}, entry.api_key, entry.fallback, entry.tools, entry.images});
    for (const Url& url : entry.replicas) {
      const Replica& replica = *std::ranges::find(replicas, url, &Replica::url);
      if (entry.name.empty()) {
        for (const Listed& listed : replica.listed) add(config, entry, listed, replica);
      } else {
        const auto listed = std::ranges::find(replica.listed, entry.name, &Listed::name);
        add(config, entry, listed != replica.listed.end() ? *listed : Listed{entry.name}, replica);
      }
    }
  }
}

void Catalog::add(const config::Config& config, const config::Model& entry, const Listed& facts,
                  const Replica& replica) {
  auto model = std::ranges::find(models_, facts.name, &Model::name);
  if (model == models_.end())
    model = models_.insert(model, {facts, {}, {}, entry.api_key, entry.fallback, entry.tools, entry.images});
  if (std::ranges::count(model->replicas, replica.id) == 0) model->replicas.push_back(replica.id);
  const auto place = static_cast<size_t>(std::ranges::find(entry.replicas, replica.url) - entry.replicas.begin());
  model->pools[replica.id] = place < entry.pools.size() ? entry.pools[place] : config::kDefaultPool;
  if (!model->facts.context) model->facts.context = facts.context;
  if (entry.context > 0) model->facts.context = entry.context;
  // A replica that has listed the model says more about it than one that is yet to answer.
  if (!model->family.name.empty() && (!model->facts.owner.empty() || facts.owner.empty())) return;
  model->facts.owner = facts.owner;

  const config::Family* family = config.families.named(entry.family);
  if (const Model* parent = find(facts.parent); family == nullptr && parent != nullptr)
    family = config.families.named(parent->family.name);
  for (const std::string& clue : {facts.name, facts.root}) {
    if (family == nullptr && !clue.empty()) family = config.families.detect(clue);
  }
  const config::Server* server = config.servers.named(entry.server);
  for (const std::string& clue : {facts.owner, replica.url.address.host}) {
    if (server == nullptr) server = config.servers.detect(clue);
  }
  if (server == nullptr) server = config.servers.named("vllm");
  if (family != nullptr) model->family = server->adapt(*family);
  if (entry.sets_budget) model->budget_field = server->budget;
  model->is_hosted = server->is_hosted;
  model->kv_events = entry.kv_events;
}

Catalog Catalog::for_tenant(const config::Tenant& tenant, const std::set<ReplicaId>& barred) const {
  Catalog own;
  for (Model model : models_) {
    if (!tenant.models.empty() && std::ranges::count(tenant.models, model.name(), &config::Mention::name) == 0)
      continue;
    std::erase_if(model.replicas, [&](ReplicaId id) {
      return !tenant.pools.empty() && std::ranges::none_of(tenant.pools, [&](const config::Mention& pool) {
        return fold_name(pool.name) == model.pools.at(id);
      });
    });
    if (model.replicas.empty() && !tenant.pools.empty()) continue;
    std::erase_if(model.replicas, [&](ReplicaId id) { return barred.contains(id); });
    for (const ReplicaId id : model.replicas) own.replicas_.emplace(id, replicas_.at(id));
    own.models_.push_back(std::move(model));
  }
  return own;
}

const Model* Catalog::find(std::string_view name) const {
  const auto found = std::ranges::find(models_, name, &Model::name);
  return found != models_.end() ? &*found : nullptr;
}

const Model* Catalog::served_by(ReplicaId replica) const {
  const auto found =
      std::ranges::find_if(models_, [&](const Model& m) { return std::ranges::count(m.replicas, replica) > 0; });
  return found != models_.end() ? &*found : nullptr;
}

}  // namespace reckon::fleet
