#include "metrics/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <mutex>
#include <unordered_map>

#include "base/text.h"

namespace reckon::metrics {
namespace {

using prometheus::Counter;
using prometheus::Histogram;
using prometheus::Registry;

// A replica can list new adapters for ever. Past this many series, a metric's new ones share the label "other".
constexpr size_t kMostSeries = 4096;

// One metric's series by label values. The library's own look-up builds a map on every call.
template <class Metric>
class Series {
 public:
  Series(Registry& registry, const std::string& name, const std::string& help, std::vector<std::string> labels)
      : family_(prometheus::detail::Builder<Metric>().Name(name).Help(help).Register(registry)),
        labels_(std::move(labels)) {}

  Metric& with(std::initializer_list<std::string_view> values) {
    key_.clear();
    for (const std::string_view value : values) append(key_, value, '\0');
    if (const auto known = known_.find(key_); known != known_.end()) return *known->second;
    const bool full = known_.size() >= kMostSeries;
    prometheus::Labels labels;
    for (size_t i = 0; i < labels_.size(); ++i) labels[labels_[i]] = full ? "other" : values.begin()[i];
    Metric& metric = add(labels);
    if (!full) known_[key_] = &metric;
    return metric;
  }

 private:
  Metric& add(const prometheus::Labels& labels) {
    if constexpr (std::is_same_v<Metric, Histogram>) {
      return family_.Add(labels, Histogram::BucketBoundaries{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10,
                                                             30, 60, 120, 300, 600});
    } else {
      return family_.Add(labels);
    }
  }

  prometheus::Family<Metric>& family_;
  std::vector<std::string> labels_;
  std::unordered_map<std::string, Metric*> known_;
  std::string key_;
};

void add_levels(const Levels& levels, Registry& registry) {
  const auto gauge = [&](const char* name, const char* help, size_t value, const prometheus::Labels& labels = {}) {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels).Set(static_cast<double>(value));
  };
  for (const Levels::Replica& replica : levels.replicas) {
    gauge("reckon_replica_in_flight", "Requests that a replica is serving.", replica.in_flight,
          {{"replica", replica.url}});
    gauge("reckon_replica_up", "1 if a replica is healthy and not ejected.", replica.available ? 1 : 0,
          {{"replica", replica.url}});
  }
  gauge("reckon_queued_requests", "Requests waiting for room on a replica.", levels.queued);
  gauge("reckon_connections", "Open client connections.", levels.connections);
  gauge("reckon_buffered_bytes", "Bytes of bodies held in memory.", levels.buffered_bytes);
  gauge("reckon_encoder_ready", "1 if the encoder is loaded; otherwise the screen alone decides.",
        levels.encoder_ready ? 1 : 0);
  Series<Counter>(registry, "reckon_audit_lost_total", "Audit records that could not be written.", {})
      .with({})
      .Increment(static_cast<double>(levels.audit_records_lost));
}

}  // namespace

struct Metrics::State {
  std::mutex mutex;
  Registry registry;
  Series<Counter> requests{registry, "reckon_requests_total", "Finished requests.", {"route", "model", "status"}};
  Series<Counter> errors{
      registry, "reckon_errors_total", "Requests that did not end with a replica's whole answer.", {"kind"}};
  Series<Counter> retries{registry, "reckon_retries_total", "Attempts after a request's first.", {"cause"}};
  Series<Counter> denied{registry, "reckon_retries_denied_total", "Retries that the budget did not allow.", {}};
  Series<Counter> reloads{registry, "reckon_config_reloads_total", "Reloads of the configuration.", {"result"}};
  Series<Counter> decisions{registry, "reckon_decisions_total", "Reasoning decisions.", {"model", "reasoning", "why"}};
  Series<Counter> subjects{registry, "reckon_classifications_total", "Subjects read.", {"category", "read_by"}};
  Series<Counter> signals{
      registry, "reckon_signal_labels_total", "Requests in which a signal found a label.", {"signal", "label"}};
  Series<Counter> skipped{
      registry, "reckon_signal_skipped_total", "Requests that a signal was too busy or unable to read.", {"signal"}};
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
}

Metrics::~Metrics() = default;

void Metrics::record(const Decision& d) {
  State& s = *state_;
  const std::lock_guard lock(s.mutex);
  s.requests.with({d.route, d.model, concat(d.status)}).Increment();
  s.duration.with({d.route, d.model}).Observe(seconds(d.duration));
  if (d.first_token) s.first_token.with({d.model}).Observe(seconds(*d.first_token));
  if (d.outcome != Outcome::kAnswered) s.errors.with({name_of(d.outcome)}).Increment();
  if (d.read_by != ReadBy::kNobody) s.subjects.with({d.category, name_of(d.read_by)}).Increment();
  if (d.why != Why::kNoTemplate) {
    s.decisions.with({d.model, d.reasoning.empty() ? std::string_view("default") : d.reasoning, name_of(d.why)})
        .Increment();
  }
  for (const SignalRecord& signal : d.signals) {
    if (!signal.was_read) s.skipped.with({signal.name}).Increment();
    for (const std::string& label : signal.labels) s.signals.with({signal.name, label}).Increment();
  }
  const auto count_tokens = [&](std::string_view kind, std::optional<int64_t> count) {
    if (count) s.tokens.with({d.model, kind}).Increment(static_cast<double>(*count));
  };
  count_tokens("input", d.usage.input);
  count_tokens("output", d.usage.output);
  count_tokens("cached", d.usage.cached);
  count_tokens("reasoning", d.usage.reasoning);
}

void Metrics::count_retry(std::string_view cause) {
  const std::lock_guard lock(state_->mutex);
  state_->retries.with({cause}).Increment();
}

void Metrics::count_retry_denied() {
  const std::lock_guard lock(state_->mutex);
  state_->denied.with({}).Increment();
}

void Metrics::count_reload(bool succeeded) {
  const std::lock_guard lock(state_->mutex);
  state_->reloads.with({succeeded ? "ok" : "failed"}).Increment();
}

std::string Metrics::render(const Levels& levels) const {
  Registry now;
  add_levels(levels, now);
  const prometheus::TextSerializer text;
  return text.Serialize(state_->registry.Collect()) + text.Serialize(now.Collect());
}

}  // namespace reckon::metrics
