#include "router/itinerary.h"

#include <algorithm>

#include "router/steps.h"

namespace reckon::router {

namespace {

bool is_able(const fleet::Model& model, const Itinerary::Needs& needs) {
  return (!needs.tools || model.tools != false) && (!needs.images || model.images != false);
}

int64_t context_of(const fleet::Model& model) { return model.facts.context.value_or(INT64_MAX); }

// The first that fits. Length is only an estimate, so if none seems to, the roomiest is left to judge for itself.
const fleet::Model* choose(const fleet::Catalog& catalog, const Itinerary::Wish& wish) {
  const auto rank = [&](const fleet::Model& model) {
    const int64_t room = std::min(context_of(model), static_cast<int64_t>(wish.needs.tokens));
    return std::tuple(is_able(model, wish.needs), room, model.name() == wish.preferred,
                      wish.needs.images && model.images == true);
  };
  return catalog.models().empty() ? nullptr : &*std::ranges::max_element(catalog.models(), {}, rank);
}

}  // namespace

Result<Itinerary> Itinerary::plan(const fleet::Catalog& catalog, Wish wish) {
  if (wish.model == config::kAutoModel) wish.model.clear();
  const fleet::Model* model = wish.model.empty() ? choose(catalog, wish) : catalog.find(wish.model);
  if (model == nullptr) return unknown_model(catalog, wish.model);
  if (wish.model.empty() && !is_able(*model, wish.needs)) {
    return Error{Fault::kBadInput, "no model takes this request's tools or images", "",
                 "send it without them, or add a model that does"};
  }
  // A stored response outranks the model's name: a fallback may have made it.
  if (wish.owner && std::ranges::count(model->replicas, *wish.owner) == 0) {
    if (wish.is_forced) {
      return Error{
          Fault::kBadInput, "the request cannot go on from its previous_response_id",
          concat("a rule sends it to the model ", quote(model->name()), ", and another model holds that response"),
          "send the whole conversation in `input`, without previous_response_id"};
    }
    if (const fleet::Model* owners = catalog.served_by(*wish.owner)) {
      model = owners;
    } else {
      wish.owner.reset();
    }
  }
  return Itinerary(catalog, std::move(wish), *model);
}

const fleet::Model* Itinerary::next_model() const {
  if (wish_.owner || wish_.is_forced) return nullptr;
  if (is_searching() && wish_.model.empty()) {
    const auto next = std::ranges::find_if(
        catalog_->models(), [&](const fleet::Model& m) { return std::ranges::count(visited_, &m) == 0; });
    return next != catalog_->models().end() ? &*next : nullptr;
  }
  const fleet::Model* fallback = catalog_->find(model().fallback);
  return fallback != nullptr && is_able(*fallback, wish_.needs) && std::ranges::count(visited_, fallback) == 0
             ? fallback
             : nullptr;
}

schedule::Demand Itinerary::demand(size_t most_attempts) const {
  schedule::Demand demand{.needs_its_replica = wish_.names_stored_response,
                          .last_resort = !reached_any_ && next_model() == nullptr};
  if (tried_.size() >= (is_searching() ? kMostSearched : most_attempts)) return demand;
  demand.candidates = wish_.owner ? std::vector{*wish_.owner} : model().replicas;
  for (const ReplicaId replica : tried_) std::erase(demand.candidates, replica);
  return demand;
}

bool Itinerary::can_go_on(size_t most_attempts) const {
  return next_model() != nullptr || !demand(most_attempts).candidates.empty();
}

void Itinerary::mark_tried(ReplicaId replica) { tried_.push_back(replica); }

void Itinerary::try_again(ReplicaId replica) { std::erase(tried_, replica); }

bool Itinerary::move_to_next_model() {
  const fleet::Model* next = next_model();
  if (next == nullptr) return false;
  visited_.push_back(next);
  if (!is_searching()) tried_.clear();
  return true;
}

}  // namespace reckon::router
