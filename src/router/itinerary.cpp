#include "router/itinerary.h"

#include <algorithm>

#include "router/steps.h"

namespace reckon::router {

Result<Itinerary> Itinerary::plan(const fleet::Catalog& catalog, Wish wish) {
  if (wish.model == config::kAutoModel) wish.model.clear();
  const fleet::Model* model = catalog.find(wish.model);
  if (wish.model.empty() && !catalog.models().empty()) model = catalog.models().data();
  if (model == nullptr) return unknown_model(catalog, wish.model);
  // A stored response outranks the model's name: a fallback may have made it.
  if (wish.owner && std::ranges::count(model->replicas, *wish.owner) == 0) {
    if (const fleet::Model* owners = catalog.served_by(*wish.owner)) {
      model = owners;
    } else {
      wish.owner.reset();
    }
  }
  return Itinerary(catalog, std::move(wish), *model);
}

const fleet::Model* Itinerary::next_model() const {
  if (wish_.owner) return nullptr;
  if (is_searching() && wish_.model.empty()) {
    return visited_.size() < catalog_->models().size() ? &catalog_->models()[visited_.size()] : nullptr;
  }
  const fleet::Model* fallback = catalog_->find(model().fallback);
  return std::ranges::count(visited_, fallback) == 0 ? fallback : nullptr;
}

schedule::Demand Itinerary::demand(size_t most_attempts) const {
  schedule::Demand demand{.last_resort = !reached_any_ && next_model() == nullptr};
  if (tried_.size() >= (is_searching() ? kMostSearched : most_attempts)) return demand;
  demand.candidates = wish_.owner ? std::vector{*wish_.owner} : model().replicas;
  for (const ReplicaId replica : tried_) std::erase(demand.candidates, replica);
  return demand;
}

bool Itinerary::can_go_on(size_t most_attempts) const {
  return next_model() != nullptr || !demand(most_attempts).candidates.empty();
}

void Itinerary::mark_tried(ReplicaId replica) { tried_.push_back(replica); }

bool Itinerary::move_to_next_model() {
  const fleet::Model* next = next_model();
  if (next == nullptr) return false;
  visited_.push_back(next);
  if (!is_searching()) tried_.clear();
  return true;
}

}  // namespace reckon::router
