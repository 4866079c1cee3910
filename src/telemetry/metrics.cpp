#include "telemetry/metrics.h"

#include <mutex>
#include <numeric>

#include "config/scheduling.h"
#include "telemetry/series.h"

namespace reckon::telemetry {
namespace {

// Only replicas that could take each other's requests are compared.
double skew_of(const std::vector<ScrapeValues::Replica>& replicas) {
  std::map<std::string_view, std::vector<double>> groups;
  for (const ScrapeValues::Replica& replica : replicas) {
    if (replica.available) groups[replica.group].push_back(replica.recent_picks);
  }
  double skew = 1;
  for (const auto& [name, picks] : groups) {
    const double mean = std::reduce(picks.begin(), picks.end()) / static_cast<double>(picks.size());
    if (mean > 0) skew = std::max(skew, std::ranges::max(picks) / mean);
  }
  return skew;
}

void add_scrape_values(const ScrapeValues& levels, Registry& registry) {
  for (const ScrapeValues::Replica& replica : levels.replicas) {
    set_gauge(registry, "reckon_replica_indexed_tokens", "Tokens that a replica is thought to have cached.",
              replica.indexed_tokens, {{"replica", replica.url}});
    set_gauge(registry, "reckon_replica_kv_events",
              "1 if a replica's KV events are in use; otherwise its cache is estimated.", replica.has_kv_events ? 1 : 0,
              {{"replica", replica.url}});
    set_gauge(registry, "reckon_replica_in_flight", "Requests that a replica is serving.", replica.in_flight,
              {{"replica", replica.url}});
    set_gauge(registry, "reckon_replica_ranks", "A replica's data-parallel ranks.", replica.ranks,
              {{"replica", replica.url}});
    set_gauge(registry, "reckon_replica_up",
              "1 if a replica is healthy and awake, and not ejected, drained or quarantined.",
              replica.available ? 1 : 0, {{"replica", replica.url}});
  }
  set_gauge(registry, "reckon_replica_skew", "The busiest replica's recent requests over its pool's mean.",
            skew_of(levels.replicas));
  set_gauge(registry, "reckon_prefix_index_bytes", "The size of the prefix index.", levels.index_bytes);
  set_gauge(registry, "reckon_queued_requests", "Requests waiting for room on a replica.", levels.queued);
  set_gauge(registry, "reckon_audit_failing", "1 while the audit log cannot be written.", levels.audit_failing ? 1 : 0);
  set_gauge(registry, "reckon_discovery_failing", "Sources of replicas that cannot be read.", levels.discovery_failing);
  if (levels.store_up)
    set_gauge(registry, "reckon_valkey_up", "1 while state is shared; otherwise limits are local.",
              *levels.store_up ? 1 : 0);
  set_gauge(registry, "reckon_connections", "Open client connections.", levels.connections);
  set_gauge(registry, "reckon_buffered_bytes", "Bytes of bodies held in memory.", levels.buffered_bytes);
  set_gauge(registry, "reckon_encoder_ready",
            "1 if the encoder is loaded; otherwise only the linear classifiers are used.",
            levels.encoder_ready ? 1 : 0);
  Series<Counter>(registry, "reckon_audit_lost_total", "Audit records that could not be written.", {})
      .with({})
      .Increment(static_cast<double>(levels.audit_records_lost));
}

void add_ledger(const ScrapeValues& levels, Registry& registry) {
  if (!levels.database_up) return;
  set_gauge(registry, "reckon_database_up", "1 while the database answers.", *levels.database_up ? 1 : 0);
  set_gauge(registry, "reckon_usage_waiting_requests", "Requests whose usage is yet to be written.",
            levels.usage_waiting);
  Series<Counter>(registry, "reckon_usage_lost_requests_total", "Requests whose usage had no room to wait.", {})
      .with({})
      .Increment(static_cast<double>(levels.usage_lost));
  for (const ScrapeValues::Budget& budget : levels.budgets) {
    set_gauge(registry, "reckon_budget_used_ratio", "The share of a tenant's or a key's budget that is spent.",
              budget.used, {{"tenant", budget.tenant}, {"key", budget.key}});
  }
}

void add_caches(const ScrapeValues& levels, Registry& registry) {
  for (const ScrapeValues::Cache& cache : levels.caches) {
    const prometheus::Labels labels{{"tenant", cache.tenant}};
    set_gauge(registry, "reckon_cache_bytes", "The size of a tenant's stored replies.", cache.bytes, labels);
    set_gauge(registry, "reckon_cache_threshold", "The score that a similar hit needs. At 1, none is served.",
              cache.threshold, labels);
  }
}

void add_model_loads(const ScrapeValues& levels, Registry& registry) {
  for (const ScrapeValues::Model& model : levels.models) {
    for (const auto& [role, saturation] :
         {std::pair{"decode", std::optional(model.saturation)}, {"prefill", model.prefill_saturation}}) {
      if (saturation)
        set_gauge(registry, "reckon_model_saturation", "From 0 with room, to 1 when about to miss the latency targets.",
                  *saturation, {{"model", model.name}, {"role", role}});
    }
    for (size_t i = 0; i < model.queued.size(); ++i) {
      set_gauge(registry, "reckon_model_queued_requests", "A model's requests that wait in Reckon's queue.",
                model.queued[i], {{"model", model.name}, {"priority", std::string(config::kPriorityNames[i])}});
    }
  }
}

void add_qualities(const ScrapeValues& levels, Registry& registry) {
  if (!levels.max_loss) return;
  set_gauge(registry, "reckon_max_loss_points", "The points of accuracy that may be lost.", *levels.max_loss);
  set_gauge(registry, "reckon_comparisons_in_flight", "Requests that are being compared in the background.",
            levels.comparing);
  const std::string bounds[] = {"low", "mean", "high"};
  for (const ScrapeValues::Quality& quality : levels.qualities) {
    for (size_t i = 0; i < std::size(bounds); ++i) {
      const prometheus::Labels labels{{"model", quality.model}, {"tenant", quality.tenant}, {"bound", bounds[i]}};
      set_gauge(registry, "reckon_loss_points", "Accuracy lost against always thinking, with a 95% interval.",
                quality.loss[i], labels);
      set_gauge(registry, "reckon_net_saved_ratio",
                "Tokens saved against always thinking, net of extra calls, with a 95% interval.", quality.saved[i],
                labels);
    }
  }
}

void add_savings(const std::vector<Saving>& savings, Registry& registry) {
  for (const Saving& saving : savings) {
    set_gauge(registry, "reckon_saved_tokens_estimated", "Tokens saved against the model's default, as predicted.",
              saving.estimated_tokens, {{"model", saving.model}});
    for (const auto& [unit, measured] : {std::pair{"tokens", saving.tokens}, {"seconds", saving.seconds}}) {
      if (!measured) continue;
      for (const auto& [bound, value] :
           {std::pair{"low", measured->low}, {"mean", measured->mean}, {"high", measured->high}}) {
        set_gauge(registry, concat("reckon_saved_per_request_", unit),
                  "Measured against the hold-out, with a 95% interval.", value,
                  {{"model", saving.model}, {"bound", bound}});
      }
    }
  }
}

}  // namespace

struct Metrics::State {
  void drop_removed() {
    if (!present) return;
    const auto sweep = [&](auto&... all) {
      (all.keep_only("replica", present->replicas), ...);
      (all.keep_only("model", present->models), ...);
      (all.keep_only("tenant", present->tenants), ...);
      (all.keep_only("signal", present->signals), ...);
    };
    sweep(requests, decisions, comparisons, signals, skipped, picks, predicted, held, tenant_requests, tenant_tokens,
          drift, tokens, prefills, cache_results, cache_checks, tool_lists, tool_searches, tool_tokens, first_token,
          duration);
    ledger.keep_only(present->models);
    activity.keep_only(present->tenants);
    has_removed = false;
  }

  [[nodiscard]] bool is_of_removed(const Decision& d) const {
    if (!present) return false;
    const auto is_removed_call = [&](const CallRecord& call) {
      return (!call.replica.empty() && !present->replicas.contains(call.replica)) ||
             !present->models.contains(call.model);
    };
    return std::ranges::any_of(d.calls, is_removed_call) || !present->models.contains(d.model) ||
           !present->tenants.contains(d.tenant_name) ||
           std::ranges::any_of(d.signals, [&](const auto& s) { return !present->signals.contains(s.name); });
  }

  // The fleet's metrics count every call, where a tenant's count only the one that answered.
  void count_call(const CallRecord& call) {
    if (!call.replica.empty()) {
      picks.with({call.replica, call.picked_by}).Increment();
      predicted.with({call.model, "input"}).Increment(static_cast<double>(call.predicted_tokens));
      predicted.with({call.model, "cached"}).Increment(static_cast<double>(call.predicted_cached));
    }
    if (!call.prefill.empty()) prefills.with({call.model, call.prefill}).Increment();
    if (call.held > Duration()) held.with({call.model}).Observe(seconds(call.held));
    const auto count_tokens = [&](std::string_view kind, std::optional<int64_t> count) {
      if (count) tokens.with({call.model, kind}).Increment(static_cast<double>(*count));
    };
    count_tokens("input", call.usage.input);
    count_tokens("output", call.usage.output);
    count_tokens("cached", call.usage.cached);
    count_tokens("reasoning", call.usage.reasoning);
  }

  void count_cache_and_tools(const Decision& d) {
    if (!d.cache.result.empty()) cache_results.with({d.tenant_name, d.cache.result}).Increment();
    if (!d.cache.check.empty()) cache_checks.with({d.tenant_name, d.cache.check}).Increment();
    if (d.tools.offered == 0) return;
    tool_lists.with({d.tenant_name, d.tools.why}).Increment();
    tool_searches.with({d.tenant_name}).Increment(static_cast<double>(d.tools.searches));
    tool_tokens.with({d.tenant_name, "saved"}).Increment(static_cast<double>(d.tools.saved_tokens));
    tool_tokens.with({d.tenant_name, "lost"}).Increment(static_cast<double>(d.tools.lost_tokens));
  }

  std::optional<LabelValues> present;
  bool has_removed = false;  // Something of a removed subject may be in the series.
  SavingsLedger ledger;
  RecentActivity activity;
  std::mutex mutex;
  Registry registry;
  Series<Counter> requests{registry, "reckon_requests_total", "Finished requests.", {"route", "model", "status"}};
  Series<Counter> errors{
      registry, "reckon_errors_total", "Requests that did not end with a replica's whole answer.", {"kind"}};
  Series<Counter> retries{registry, "reckon_retries_total", "Attempts after a request's first.", {"cause"}};
  Series<Counter> denied{registry, "reckon_retries_denied_total", "Retries that the budget did not allow.", {}};
  Series<Counter> reloads{registry, "reckon_config_reloads_total", "Reloads of the configuration.", {"result"}};
  Series<Counter> decisions{registry, "reckon_decisions_total", "Reasoning decisions.", {"model", "reasoning", "why"}};
  Series<Counter> comparisons{
      registry, "reckon_comparisons_total", "Requests that were chosen to be asked both ways.", {"model", "result"}};
  Series<Counter> feedback{registry, "reckon_feedback_total", "Grades that clients gave to replies.", {"correct"}};
  Series<Counter> subjects{registry, "reckon_classifications_total", "Subjects read.", {"category", "read_by"}};
  Series<Counter> signals{
      registry, "reckon_signal_labels_total", "Requests in which a signal found a label.", {"signal", "label"}};
  Series<Counter> skipped{
      registry, "reckon_signal_skipped_total", "Requests that a signal was too busy or unable to read.", {"signal"}};
  Series<Counter> findings{
      registry, "reckon_guard_findings_total", "Requests in which a guard found something.", {"type"}};
  Series<Counter> effects{
      registry, "reckon_guard_effects_total", "Requests by the strongest thing that a guard did.", {"effect"}};
  Series<Counter> unchecked{
      registry, "reckon_guard_unchecked_total", "Requests with text that the encoder did not check.", {}};
  Series<Counter> picks{registry,
                        "reckon_picks_total",
                        "Requests by the replica that they last went to, and why.",
                        {"replica", "picked_by"}};
  Series<Counter> predicted{registry,
                            "reckon_predicted_tokens_total",
                            "Prompt tokens, as the prefix index predicts them.",
                            {"model", "kind"}};
  Series<Counter> prefills{registry,
                           "reckon_prefills_total",
                           "Calls to a model with prefill replicas, by who read the prompt.",
                           {"model", "result"}};
  Series<Counter> cache_results{registry,
                                "reckon_cache_requests_total",
                                "Requests by what the response cache had for them.",
                                {"tenant", "result"}};
  Series<Counter> cache_checks{registry,
                               "reckon_cache_checks_total",
                               "Similar hits that were compared with the model's answer.",
                               {"tenant", "result"}};
  Series<Counter> tool_lists{
      registry, "reckon_tool_lists_total", "Long lists of tools, by how those to send were chosen.", {"tenant", "why"}};
  Series<Counter> tool_searches{
      registry, "reckon_tool_searches_total", "Times that a model asked for more tools.", {"tenant"}};
  Series<Counter> tool_tokens{registry,
                              "reckon_tool_tokens_total",
                              "Prompt tokens that trimming saved, and cached ones that it lost.",
                              {"tenant", "kind"}};
  Series<Counter> spans{registry, "reckon_spans_total", "Spans for the collector of traces.", {"result"}};
  Series<Counter> kv_events{registry, "reckon_kv_events_total", "KV events from replicas.", {"result"}};
  Series<Histogram> held{
      registry, "reckon_queue_wait_seconds", "How long requests that were queued or held waited.", {"model"}};
  Series<Counter> tenant_requests{registry, "reckon_tenant_requests_total", "Finished requests.", {"tenant", "status"}};
  Series<Counter> tenant_tokens{registry, "reckon_tenant_tokens_total", "Input and output tokens.", {"tenant"}};
  Series<Counter> drift{registry,
                        "reckon_drift_tokens_total",
                        "Prompt tokens that follow a drifting prefix, and so miss the cache.",
                        {"tenant"}};
  Series<Counter> tokens{registry, "reckon_tokens_total", "Tokens, as replicas report them.", {"model", "kind"}};
  Series<Histogram> first_token{registry,
                                "reckon_time_to_first_token_seconds",
                                "From a request's arrival to its stream's first event.",
                                {"model"}};
  Series<Histogram> duration{registry,
                             "reckon_request_duration_seconds",
                             "From a request's arrival to its reply's last byte.",
                             {"route", "model"}};
};

Metrics::Metrics() : state_(std::make_unique<State>()) {
  // A series must exist at zero for its first increase to show in a rate.
  for (const Outcome outcome :
       {Outcome::kClientLeft, Outcome::kRefused, Outcome::kReplicaError, Outcome::kStreamBroken}) {
    state_->errors.with({name_of(outcome)});
  }
  for (const std::string_view result : {"ok", "failed"}) state_->reloads.with({result});
  state_->denied.with({});
  state_->unchecked.with({});
  state_->effects.with({name_of(GuardEffect::kUnavailable)});
}

Metrics::~Metrics() = default;

void Metrics::show(const std::function<void(const RecentActivity&)>& look) const {
  std::unique_lock lock(state_->mutex);
  const RecentActivity activity = state_->activity;
  lock.unlock();
  look(activity);
}

void Metrics::keep_only(LabelValues subjects) {
  const std::lock_guard lock(state_->mutex);
  const bool is_same = state_->present == subjects;
  state_->present = std::move(subjects);
  if (!is_same) state_->drop_removed();
}

void Metrics::record(Decision d) {
  State& s = *state_;
  const std::lock_guard lock(s.mutex);
  s.has_removed = s.has_removed || s.is_of_removed(d);
  s.requests.with({d.route, d.model, concat(d.status)}).Increment();
  s.ledger.record(d);
  s.duration.with({d.route, d.model}).Observe(seconds(d.duration));
  if (d.call().first_token) s.first_token.with({d.model}).Observe(seconds(*d.call().first_token));
  if (d.outcome != Outcome::kAnswered) s.errors.with({name_of(d.outcome)}).Increment();
  if (d.read_by != ReadBy::kNobody) s.subjects.with({d.category, name_of(d.read_by)}).Increment();
  if (d.why != Why::kNoTemplate) {
    s.decisions.with({d.model, d.reasoning.empty() ? std::string_view("default") : d.reasoning, name_of(d.why)})
        .Increment();
  }
  if (!d.comparison.empty()) s.comparisons.with({d.model, d.comparison}).Increment();
  for (const SignalRecord& signal : d.signals) {
    if (!signal.was_read) s.skipped.with({signal.name}).Increment();
    for (const std::string& label : signal.labels) s.signals.with({signal.name, label}).Increment();
  }
  for (const auto& [type, count] : d.guards.pii) s.findings.with({type}).Increment();
  if (d.guards.injection) s.findings.with({"injection"}).Increment();
  if (d.guards.effect != GuardEffect::kNone) s.effects.with({name_of(d.guards.effect)}).Increment();
  if (d.guards.unchecked_bytes > 0) s.unchecked.with({}).Increment();
  for (const CallRecord& call : d.calls) s.count_call(call);
  s.count_cache_and_tools(d);
  s.tenant_requests.with({d.tenant_name, concat(d.status)}).Increment();
  s.tenant_tokens.with({d.tenant_name})
      .Increment(static_cast<double>(d.usage().input.value_or(0) + d.usage().output.value_or(0)));
  if (d.drift_tokens > 0) s.drift.with({d.tenant_name}).Increment(static_cast<double>(d.drift_tokens));
  s.activity.record(std::move(d));
}

void Metrics::count_retry(std::string_view cause) {
  const std::lock_guard lock(state_->mutex);
  state_->retries.with({cause}).Increment();
}

void Metrics::count_retry_denied() {
  const std::lock_guard lock(state_->mutex);
  state_->denied.with({}).Increment();
}

void Metrics::count_feedback(bool is_correct) {
  const std::lock_guard lock(state_->mutex);
  state_->feedback.with({is_correct ? "true" : "false"}).Increment();
}

void Metrics::count_kv_event(std::string_view result) {
  const std::lock_guard lock(state_->mutex);
  state_->kv_events.with({result}).Increment();
}

void Metrics::count_spans(std::string_view result, size_t count) {
  const std::lock_guard lock(state_->mutex);
  state_->spans.with({result}).Increment(static_cast<double>(count));
}

void Metrics::count_reload(bool succeeded) {
  const std::lock_guard lock(state_->mutex);
  state_->reloads.with({succeeded ? "ok" : "failed"}).Increment();
}

std::vector<Saving> Metrics::savings() const {
  const std::lock_guard lock(state_->mutex);
  return state_->ledger.savings();
}

std::string Metrics::render(const ScrapeValues& levels) const {
  {
    const std::lock_guard lock(state_->mutex);
    if (state_->has_removed) state_->drop_removed();
  }
  Registry now;
  add_scrape_values(levels, now);
  add_ledger(levels, now);
  add_caches(levels, now);
  add_model_loads(levels, now);
  add_savings(savings(), now);
  add_qualities(levels, now);
  return as_text(state_->registry) + as_text(now);
}

}  // namespace reckon::telemetry
