#include "request/failover_plan.h"

#include <algorithm>

#include "base/text.h"
#include "request/answers.h"

namespace reckon::request {

namespace {

bool is_able(const fleet::Model& model, const FailoverPlan::Needs& needs) {
  return (!needs.tools || model.tools != false) && (!needs.images || model.images != false);
}

int64_t context_of(const fleet::Model& model) { return model.facts.context.value_or(INT64_MAX); }

// The first that fits. Length is only an estimate, so if none seems to, the roomiest is left to judge for itself.
const fleet::Model* choose(const fleet::Catalog& catalog, const FailoverPlan::Target& target) {
  const auto rank = [&](const fleet::Model& model) {
    const int64_t room = std::min(context_of(model), static_cast<int64_t>(target.needs.tokens));
    return std::tuple(is_able(model, target.needs), room, model.name() == target.preferred,
                      target.needs.images && model.images == true);
  };
  return catalog.models().empty() ? nullptr : &*std::ranges::max_element(catalog.models(), {}, rank);
}

}  // namespace

Result<FailoverPlan> FailoverPlan::make(const fleet::Catalog& catalog, Target target) {
  if (target.model == config::kAutoModel) target.model.clear();
  const fleet::Model* model = target.model.empty() ? choose(catalog, target) : catalog.find(target.model);
  if (model == nullptr) return unknown_model(catalog, target.model);
  if (target.model.empty() && !is_able(*model, target.needs)) {
    return Error{Fault::kBadInput, "no model takes this request's tools or images", "",
                 "send it without them, or add a model that does"};
  }
  // A stored response outranks the model's name: a fallback may have made it.
  if (target.owner && std::ranges::count(model->replicas, *target.owner) == 0) {
    if (target.is_forced) {
      return Error{
          Fault::kBadInput, "the request cannot go on from its previous_response_id",
          concat("a rule sends it to the model ", quote(model->name()), ", and another model holds that response"),
          "send the whole conversation in `input`, without previous_response_id"};
    }
    if (const fleet::Model* owners = catalog.served_by(*target.owner)) {
      model = owners;
    } else {
      target.owner.reset();
    }
  }
  return FailoverPlan(catalog, std::move(target), *model);
}

const fleet::Model* FailoverPlan::next_model() const {
  if (target_.owner || target_.is_forced || stays_) return nullptr;
  if (is_searching() && target_.model.empty()) {
    const auto next = std::ranges::find_if(
        catalog_->models(), [&](const fleet::Model& m) { return std::ranges::count(visited_, &m) == 0; });
    return next != catalog_->models().end() ? &*next : nullptr;
  }
  const fleet::Model* fallback = catalog_->find(model().fallback);
  return fallback != nullptr && is_able(*fallback, target_.needs) && std::ranges::count(visited_, fallback) == 0
             ? fallback
             : nullptr;
}

schedule::Demand FailoverPlan::demand(size_t most_attempts) const {
  schedule::Demand demand{.needs_its_replica = target_.names_stored_response,
                          .last_resort = !reached_any_ && !stays_ && next_model() == nullptr};
  if (tried_.size() >= (is_searching() ? kMostSearched : most_attempts)) return demand;
  const std::vector<ReplicaId>& all = is_prefill_ ? model().prefill : model().replicas;
  demand.candidates = target_.owner ? std::vector{*target_.owner} : all;
  for (const ReplicaId replica : tried_) std::erase(demand.candidates, replica);
  return demand;
}

bool FailoverPlan::can_go_on(size_t most_attempts) const {
  return next_model() != nullptr || !demand(most_attempts).candidates.empty();
}

void FailoverPlan::mark_tried(ReplicaId replica) { tried_.push_back(replica); }

void FailoverPlan::try_again(ReplicaId replica) { std::erase(tried_, replica); }

FailoverPlan FailoverPlan::for_prefill() const {
  FailoverPlan plan(*catalog_, target_, model());
  plan.target_.names_stored_response = false;
  plan.target_.owner.reset();
  plan.visited_ = visited_;
  plan.stays_ = plan.is_prefill_ = true;
  return plan;
}

bool FailoverPlan::move_to_next_model() {
  const fleet::Model* next = next_model();
  if (next == nullptr) return false;
  visited_.push_back(next);
  if (!is_searching()) tried_.clear();
  return true;
}

}  // namespace reckon::request
