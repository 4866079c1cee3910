// What /metrics shows. No label takes a value from a client. Safe to use from many threads.
#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include <functional>

#include "router/board.h"
#include "router/savings.h"

namespace reckon::router {

// What is read at each scrape instead of being counted along the way.
struct Levels {
  struct Replica {
    std::string url;
    size_t in_flight;
    bool available;
    size_t indexed_tokens = 0;
    bool has_kv_events = false;
    double recent_picks = 0;
    std::string group;  // Its model and pool.
  };

  std::vector<Replica> replicas;
  size_t queued = 0;
  size_t index_bytes = 0;
  size_t connections = 0;
  size_t buffered_bytes = 0;
  size_t audit_records_lost = 0;
  bool encoder_ready = false;
  bool audit_failing = false;
  std::optional<bool> store_up;
  size_t discovery_failing = 0;
};

// What there is to keep statistics of, by name.
struct Subjects {
  std::unordered_set<std::string> replicas{};
  std::unordered_set<std::string> models{};
  std::unordered_set<std::string> tenants{};
  std::unordered_set<std::string> signals{};

  bool operator==(const Subjects&) const = default;
};

class Statistics {
 public:
  Statistics();
  ~Statistics();

  // What is counted of any others goes, also when a request of theirs ends later.
  void keep_only(Subjects subjects);
  void record(Decision d);
  void show(const std::function<void(const Board&)>& look) const;
  void count_retry(std::string_view cause);
  void count_retry_denied();
  void count_kv_event(std::string_view result);
  void count_reload(bool succeeded);
  void count_spans(std::string_view result, size_t count);

  [[nodiscard]] std::vector<Saving> savings() const;
  [[nodiscard]] std::string render(const Levels& levels) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace reckon::router
