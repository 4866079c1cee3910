#include "admin/handler.h"

#include "admin/api.h"
#include "admin/cache.h"
#include "admin/dashboard.h"
#include "admin/quality.h"
#include "admin/rank_totals.h"
#include "admin/tenants.h"
#include "json/writer.h"

namespace reckon::admin {
namespace {

std::string_view encoder_status(const request::Snapshot& snapshot) {
  if (!snapshot.models.classifier || !snapshot.config.classifier.use_encoder) return "off";
  switch (snapshot.models.classifier->encoder().state()) {
    case classify::EncoderState::kLoading: return "loading";
    case classify::EncoderState::kReady: return "ready";
    case classify::EncoderState::kUnavailable: break;
  }
  return "unavailable";
}

}  // namespace

telemetry::ScrapeValues Admin::levels() {
  const auto snapshot = router_.snapshot();
  telemetry::ScrapeValues levels{.qualities = scrape_qualities(router_),
                                 .max_loss = snapshot->config.reasoning.max_loss,
                                 .comparing = router_.background.taken(),
                                 .connections = status_().connections,
                                 .buffered_bytes = router_.buffered.used(),
                                 .audit_records_lost = router_.audit.lost(),
                                 .encoder_ready = encoder_status(*snapshot) == "ready",
                                 .audit_failing = router_.audit.is_failing(),
                                 .store_up = status_().store_up,
                                 .discovery_failing = status_().discovery_failing,
                                 .database_up = router_.database.is_up(),
                                 .usage_waiting = router_.ledger.waiting_requests(),
                                 .usage_lost = router_.ledger.lost_requests(),
                                 .budgets = scrape_budgets(router_),
                                 .caches = scrape_caches(router_)};
  std::map<ReplicaId, std::string> groups;
  for (const fleet::Model& model : snapshot->catalog.models()) {
    for (const auto& [id, pool] : model.pools) groups.try_emplace(id, concat(model.name(), " ", pool));
  }
  router_.dispatcher.with([&](schedule::Scheduler& scheduler) {
    const Instant now = Clock::now();
    levels.queued = scheduler.queued();
    for (const auto& [id, replica] : snapshot->catalog.replicas()) {
      const schedule::Replica& state = scheduler.replicas().at(id);
      const RankTotals totals(state.ranks());
      levels.replicas.push_back({replica.name, state.in_flight(), state.is_available(now), totals.cached_tokens,
                                 totals.has_kv_events, totals.recent_picks, groups[id], state.ranks().size()});
      levels.index_bytes += totals.index_bytes;
    }
    for (const fleet::Model& model : snapshot->catalog.models()) {
      auto& own = levels.models.emplace_back(model.name(), scheduler.mean_saturation(model.replicas, now));
      if (model.is_disaggregated) own.prefill_saturation = scheduler.mean_saturation(model.prefill, now);
      for (size_t i = 0; i < own.queued.size(); ++i)
        own.queued[i] = scheduler.queued(hash64(model.name()), static_cast<config::Priority>(i));
    }
  });
  return levels;
}

std::string_view Admin::why_not_ready() {
  const ServerStatus status = status_();
  const auto snapshot = router_.snapshot();
  const std::string_view encoder = encoder_status(*snapshot);
  // An ejected replica counts, since it still serves when no other can.
  bool can_serve = false;
  std::set<ReplicaId> only_prefill;
  for (const fleet::Model& model : snapshot->catalog.models())
    only_prefill.insert(model.prefill.begin(), model.prefill.end());
  router_.dispatcher.with([&](const schedule::Scheduler& scheduler) {
    for (const auto& [id, replica] : scheduler.replicas())
      can_serve = can_serve || (replica.healthy && !replica.asleep && !replica.retired &&
                                replica.admin_state() == schedule::AdminState::kOpen && !only_prefill.contains(id));
  });
  // What a reload has to load or probe must not take a serving router out of its balancer.
  std::string_view reason;
  if (!was_ready_ && encoder == "loading") reason = "the encoder is loading";
  for (const auto& signal : snapshot->models.signals) {
    if (!was_ready_ && signal->encoder().state() == classify::EncoderState::kLoading) reason = "a signal is loading";
  }
  const auto is_loading = [](const auto& model) {
    return model && model->encoder().state() == classify::EncoderState::kLoading;
  };
  if (!was_ready_ && (is_loading(snapshot->models.embedder) || is_loading(snapshot->models.verifier)))
    reason = "the embedder or the verifier is loading";
  if (!was_ready_ && !status.probed_all)
    reason = "still waiting for the first probe of a replica, or the first reply from discovery, the JWKS or Valkey";
  if (encoder == "unavailable" && snapshot->config.guards.enforces()) {
    reason = "a guard that masks or blocks has no encoder; the log says why";
  }
  if (!can_serve) reason = "no replica is up; the log says what each answered";
  if (status.draining) reason = "Reckon is shutting down";
  was_ready_ = was_ready_ || reason.empty();
  return reason;
}

request::Answer Admin::readiness() {
  const std::string_view reason = why_not_ready();

  json::Writer out;
  out.begin_object().field("ready", reason.empty());
  if (!reason.empty()) out.field("reason", reason);
  return request::json_answer(reason.empty() ? 200 : 503,
                              out.field("encoder", encoder_status(*router_.snapshot())).end_object().take());
}

request::Answer Admin::answer(const net::Head& head) {
  const std::string path = head.target.substr(0, head.target.find('?'));
  if (head.method == "GET" || head.method == "HEAD") {
    if (path == "/healthz") return request::json_answer(200, R"({"alive":true})");
    if (path == "/readyz") return readiness();
    if (auto file = dashboard_file(path)) return std::move(*file);
    if (path == "/metrics") {
      return {200, {"content-type", "text/plain; version=0.0.4; charset=utf-8"}, router_.metrics.render(levels())};
    }
  }
  return request::error_answer("",
                               {Fault::kNotFound, "the admin port has no such route", "",
                                "GET /, /healthz, /readyz or /metrics here, and send inference to the traffic port"});
}

net::Task<> Admin::handle(net::HttpRequest& request) {
  const std::string path = request.head().target.substr(0, request.head().target.find('?'));
  request::Answer reply;
  if (path.starts_with(kAdminApi)) {
    const HostPort address = status_().admin_address;
    net::Task<request::Answer> answering = answer_admin(router_, address, request, path.substr(kAdminApi.size()));
    reply = co_await answering;
    reply.headers.add("cache-control", "no-store").add("x-content-type-options", "nosniff");
  } else {
    reply = answer(request.head());
  }
  co_await request.reply(reply.status, reply.headers, reply.body);
}

net::Task<> Admin::refuse(net::HttpRequest& request, const Error& error) {
  const request::Answer reply = request::error_answer("", error);
  co_await request.reply(reply.status, reply.headers, reply.body);
}

}  // namespace reckon::admin
