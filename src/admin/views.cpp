#include "admin/views.h"

#include "admin/cache.h"
#include "admin/quality.h"
#include "admin/rank_totals.h"
#include "admin/tenants.h"
#include "rollouts/assignment.h"

namespace reckon::admin {
namespace {

using json::Writer;
using request::Router;

void overview(Router& router, Writer& out) {
  const auto snapshot = router.snapshot();
  if (const auto share = snapshot->config.reasoning.share) out.field("share", *share);
  if (const auto max_loss = snapshot->config.reasoning.max_loss) out.field("max_loss", *max_loss);
  out.field("now", std::chrono::system_clock::now().time_since_epoch() / 1s)
      .field("config", snapshot->config.version)
      .field("shadow", snapshot->config.shadow)
      .field("price", snapshot->config.reasoning.price);
  out.field("holdout", snapshot->config.reasoning.holdout)
      .field("replicas", snapshot->catalog.replicas().size())
      .field("audit_lost", router.audit.lost());
  out.key("savings").begin_array();
  for (const telemetry::Saving& saving : router.metrics.savings()) {
    out.begin_object()
        .field("model", saving.model)
        .field("estimated_tokens", saving.estimated_tokens)
        .field("estimated_seconds", saving.estimated_seconds);
    out.field("decided", saving.decided).field("held_out", saving.held_out);
    for (const auto& [name, measured] :
         {std::pair{"measured_tokens_per_request", saving.tokens}, {"measured_seconds_per_request", saving.seconds}}) {
      if (measured)
        out.key(name)
            .begin_object()
            .field("mean", measured->mean)
            .field("low", measured->low)
            .field("high", measured->high)
            .end_object();
    }
    out.end_object();
  }
  out.end_array();
  router.metrics.show([&](const telemetry::RecentActivity& activity) {
    activity.write_history(out.key("history"), std::chrono::system_clock::now());
  });
}

std::string_view state_of(const schedule::Replica& replica, Instant now) {
  if (replica.admin_state() != schedule::AdminState::kOpen)
    return replica.admin_state() == schedule::AdminState::kDrained ? "drained" : "quarantined";
  if (!replica.healthy) return "down";
  if (replica.asleep) return "asleep";
  return replica.is_available(now) ? "up" : "ejected";
}

void write_load(size_t in_flight, const RankTotals& totals, Writer& out) {
  out.field("in_flight", in_flight).field("cached_tokens", totals.cached_tokens).field("cache_size", totals.cache_size);
  if (totals.occupancy) out.field("occupancy", *totals.occupancy);
  out.field("kv_events", totals.has_kv_events).field("token_ms", 1000 * totals.step_time);
}

void write_ranks(const schedule::Replica& replica, Writer& out) {
  out.key("ranks").begin_array();
  for (const schedule::Rank* rank : replica.ranks()) {
    write_load(rank->in_flight(), RankTotals({&rank, 1}), out.begin_object());
    out.end_object();
  }
  out.end_array();
}

void fleet(Router& router, Writer& out) {
  out.key("replicas").begin_array();
  router.dispatcher.with([&](const schedule::Scheduler& scheduler) {
    const auto snapshot = router.snapshot();
    for (const auto& [id, known] : snapshot->catalog.replicas()) {
      const schedule::Replica& replica = scheduler.replicas().at(id);
      const fleet::Model* model = snapshot->catalog.served_by(id);
      out.begin_object().field("url", known.name).field("state", state_of(replica, Clock::now()));
      if (model != nullptr) out.field("model", model->name()).field("pool", model->pools.at(id));
      if (model != nullptr && model->is_disaggregated)
        out.field("role", std::ranges::count(model->prefill, id) > 0 ? "prefill" : "decode");
      write_load(replica.in_flight(), RankTotals(replica.ranks()), out);
      if (replica.ranks().size() > 1) write_ranks(replica, out);
      out.end_object();
    }
    out.end_array().field("queued", scheduler.queued());
  });
}

void rollouts(Router& router, Writer& out) {
  const auto snapshot = router.snapshot();
  out.key("rollouts").begin_array();
  for (const config::Rollout& rollout : snapshot->config.rollouts) {
    std::string tried = rollout.policy ? "a policy" : "the pool " + rollout.pool.name;
    if (!rollout.prompt.empty()) tried = concat("the prompt ", rollout.prompt, "@", rollout.version);
    out.begin_object()
        .field("name", rollout.name)
        .field("tries", tried)
        .field("weight", rollouts::weight_of(rollout, router.overrides));
    if (const std::string value = router.overrides.get(rollout.key); value.find(' ') != std::string::npos)
      out.field("rolled_back_for", value.substr(value.find(' ') + 1));
    const rollouts::CanaryAnalysis::Sides sides = router.canary_analysis.sides(rollout);
    for (const auto& [name, side] : {std::pair{"rest", sides[0]}, {"canary", sides[1]}}) {
      out.key(name).begin_object().field("requests", side.errors.count);
      for (const auto& [key, sample] :
           {std::pair{"errors", side.errors}, {"latency", side.latency}, {"hit_rate", side.hit_rate}}) {
        if (sample.count > 0) out.field(key, sample.mean);
      }
      out.end_object();
    }
    out.end_object();
  }
  out.end_array();
}

void drift(Router& router, Writer& out) {
  out.key("drift").begin_array();
  for (const telemetry::Drift& one : router.drift.reports()) {
    out.begin_object()
        .field("tenant", one.tenant)
        .field("prefix", one.id)
        .field("part", one.part)
        .field("byte", one.offset);
    out.field("kind", one.is_reordered ? "reordered" : "changed")
        .field("variants", one.variants)
        .field("lost_tokens", one.lost_tokens)
        .end_object();
  }
  out.end_array();
}

void decisions(Router& router, Writer& out) {
  router.metrics.show(
      [&](const telemetry::RecentActivity& activity) { activity.write_decisions(out.key("decisions")); });
}

constexpr View kViews[] = {
    {"overview", "Savings, and the last hour in periods of five seconds", overview},
    {"quality", "The accuracy that each tenant has lost on each model, and the tokens that this saved", write_quality},
    {"fleet", "Each replica's state, load and cache", fleet},
    {"tenants", "Each tenant's use, limits and guard findings", write_tenants},
    {"cache", "What the response cache and tool selection saved each tenant, and what they cost", write_cache},
    {"rollouts", "Each rollout's weight, and how its canary compares with the other traffic", rollouts},
    {"drift", "System prompts and tool lists that keep changing, and so miss the cache", drift},
    {"decisions", "The last 500 decisions", decisions},
};

}  // namespace

std::span<const View> admin_views() { return kViews; }

}  // namespace reckon::admin
