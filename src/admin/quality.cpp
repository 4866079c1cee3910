#include "admin/quality.h"

namespace reckon::admin {
namespace {

using reasoning::Interval;
using reasoning::Quality;
using reasoning::SharedLoop;

// Those of tenants and models that are no longer configured are kept, in case they come back, but not shown.
void for_each_loop(request::Router& router, const std::function<void(const SharedLoop&, const Quality&)>& visit) {
  const auto snapshot = router.snapshot();
  const config::Config& config = snapshot->config;
  if (!config.reasoning.max_loss) return;
  for (const auto& loop : router.reasoning.loops.all()) {
    const SharedLoop::Identity& identity = loop->identity();
    const fleet::Model* model = snapshot->catalog.find(identity.model);
    const bool has_tenant = config.tenancy.tenants.empty() ? identity.tenant == TenantId::kAnonymous
                                                           : config.tenancy.named(identity.tenant_name) != nullptr;
    if (model != nullptr && has_tenant) visit(*loop, loop->quality(reasoning::terms_of(config, *model)));
  }
}

std::string_view state_of_loop(const Quality& quality) {
  if (quality.is_warming_up) return "warming_up";
  constexpr double kLeastSaving = 0.03;  // Less would not pay for the comparisons.
  return quality.saved_next >= kLeastSaving ? "saving" : "thinking";
}

void write_interval(json::Writer& out, std::string_view name, const Interval& interval) {
  out.key(name)
      .begin_object()
      .field("low", interval.low == 0 ? 0 : interval.low)  // Not "-0".
      .field("mean", interval.mean)
      .field("high", interval.high)
      .end_object();
}

void write_point(json::Writer& out, const SharedLoop::Point& point) {
  out.begin_object().field("time", point.time.time_since_epoch() / 1s);
  write_interval(out, "loss", point.loss);
  write_interval(out, "saved", point.saved);
  out.end_object();
}

}  // namespace

void write_quality(request::Router& router, json::Writer& out) {
  const auto snapshot = router.snapshot();
  if (const auto max_loss = snapshot->config.reasoning.max_loss) out.field("max_loss", *max_loss);
  out.field("shadow", snapshot->config.shadow).key("models").begin_array();
  for_each_loop(router, [&](const SharedLoop& loop, const Quality& quality) {
    out.begin_object().field("model", loop.identity().model).field("tenant", loop.identity().tenant_name);
    out.field("state", state_of_loop(quality)).field("comparisons", quality.comparisons);
    write_interval(out, "loss", quality.loss);
    write_interval(out, "saved", quality.saved);
    out.field("is_bound", quality.is_bound)
        .field("requests", quality.requests)
        .field("without_thinking", quality.skipped_share);
    out.field("drafts", quality.uses_drafts).field("grades", std::round(quality.grades));
    if (quality.budget > 0) out.field("budget", quality.budget);
    out.key("curve").begin_array();
    for (const auto& [max_loss, saved] : quality.curve)
      out.begin_object().field("max_loss", max_loss).field("saved", saved).end_object();
    out.end_array().key("history").begin_array();
    for (const SharedLoop::Point& point : loop.history()) write_point(out, point);
    write_point(out, {std::chrono::system_clock::now(), quality.loss, quality.saved});
    out.end_array().end_object();
  });
  out.end_array();
}

std::vector<telemetry::ScrapeValues::Quality> scrape_qualities(request::Router& router) {
  std::vector<telemetry::ScrapeValues::Quality> all;
  for_each_loop(router, [&](const SharedLoop& loop, const Quality& quality) {
    const auto ends = [](const Interval& interval) { return std::array{interval.low, interval.mean, interval.high}; };
    all.push_back({loop.identity().model, loop.identity().tenant_name, ends(quality.loss), ends(quality.saved)});
  });
  return all;
}

}  // namespace reckon::admin
