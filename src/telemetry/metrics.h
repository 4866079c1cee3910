// What /metrics shows. No label takes a value from a client. Safe to use from many threads.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "telemetry/recent_activity.h"
#include "telemetry/savings.h"

namespace reckon::telemetry {

// What is read at each scrape instead of being counted along the way.
struct ScrapeValues {
  struct Replica {
    std::string url;
    size_t in_flight;
    bool available;
    size_t indexed_tokens = 0;
    bool has_kv_events = false;
    double recent_picks = 0;
    std::string group;  // Its model and pool.
    size_t ranks = 1;
  };

  struct Model {
    std::string name;
    double saturation;
    std::optional<double> prefill_saturation{};
    std::array<size_t, 3> queued{};  // For each priority.
  };

  // One loop's figures. Each is the low end of its interval, the mean and the high end.
  struct Quality {
    std::string model;
    std::string tenant;
    std::array<double, 3> loss;
    std::array<double, 3> saved;
  };

  struct Budget {
    std::string tenant;
    std::string key;  // Empty for the tenant's own.
    double used;
  };

  struct Cache {
    std::string tenant;
    size_t entries;
    size_t bytes;
    double threshold;
    size_t checked;
    size_t wrong;
  };

  std::vector<Replica> replicas;
  std::vector<Model> models;
  std::vector<Quality> qualities;
  std::optional<double> max_loss;
  size_t comparing = 0;
  size_t queued = 0;
  size_t index_bytes = 0;
  size_t connections = 0;
  size_t buffered_bytes = 0;
  size_t audit_records_lost = 0;
  bool encoder_ready = false;
  bool audit_failing = false;
  std::optional<bool> store_up;
  size_t discovery_failing = 0;
  std::optional<bool> database_up;
  size_t usage_waiting = 0;
  size_t usage_lost = 0;
  std::vector<Budget> budgets;
  std::vector<Cache> caches;
};

// What there is to keep statistics of, by name.
struct LabelValues {
  std::unordered_set<std::string> replicas{};
  std::unordered_set<std::string> models{};
  std::unordered_set<std::string> tenants{};
  std::unordered_set<std::string> signals{};

  bool operator==(const LabelValues&) const = default;
};

class Metrics {
 public:
  Metrics();
  ~Metrics();

  // What is counted of any others goes, also when a request of theirs ends later.
  void keep_only(LabelValues subjects);
  void record(Decision d);
  void show(const std::function<void(const RecentActivity&)>& look) const;
  void count_retry(std::string_view cause);
  void count_retry_denied();
  void count_feedback(bool is_correct);
  void count_kv_event(std::string_view result);
  void count_reload(bool succeeded);
  void count_spans(std::string_view result, size_t count);

  [[nodiscard]] std::vector<Saving> savings() const;
  [[nodiscard]] std::string render(const ScrapeValues& levels) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reckon::telemetry
