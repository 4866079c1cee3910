#include "fleet/catalog.h"

#include <algorithm>

namespace reckon::fleet {

Catalog::Catalog(const config::Config& config, const std::vector<Replica>& replicas) {
  for (const Replica& replica : replicas) replicas_.emplace(replica.id, replica);
  for (const config::Model& entry : config.models) {
    for (const Url& url : entry.replicas) {
      const Replica& replica = *std::ranges::find(replicas, url, &Replica::url);
      if (entry.name.empty()) {
        for (const Listed& listed : replica.listed) add(config, entry, listed, replica.id);
      } else {
        const auto listed = std::ranges::find(replica.listed, entry.name, &Listed::name);
        add(config, entry, listed != replica.listed.end() ? *listed : Listed{entry.name}, replica.id);
      }
    }
  }
}

void Catalog::add(const config::Config& config, const config::Model& entry, const Listed& facts, ReplicaId replica) {
  auto model = std::ranges::find(models_, facts.name, &Model::name);
  if (model == models_.end()) model = models_.insert(model, {facts, {}, {}, entry.api_key, entry.fallback});
  if (std::ranges::count(model->replicas, replica) == 0) model->replicas.push_back(replica);
  if (!model->facts.context) model->facts.context = facts.context;
  if (!model->family.name.empty()) return;
  const config::Family* family = config.families.named(entry.family);
  if (const Model* parent = find(facts.parent); family == nullptr && parent != nullptr) family = &parent->family;
  for (const std::string& clue : {facts.name, facts.root}) {
    if (family == nullptr && !clue.empty()) family = config.families.detect(clue);
  }
  if (family != nullptr) model->family = *family;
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
