// What the admin API shows: recent decisions, each tenant's use, and the last hour. The caller does the locking.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "decision/decision.h"
#include "json/writer.h"

namespace reckon::telemetry {

class RecentActivity {
 public:
  void record(Decision decision);
  void keep_only(const std::unordered_set<std::string>& tenants);

  // The audit record of the latest decision with this id, or "".
  [[nodiscard]] std::string record_of(const std::string& request_id) const;

  // Each is one JSON value.
  void write_decisions(json::Writer& out) const;
  void write_use(json::Writer& out, const std::string& tenant) const;
  void write_history(json::Writer& out, WallTime now) const;
  // This adds members to an object that is open.
  void write_cache_use(json::Writer& out, const std::string& tenant) const;

 private:
  static constexpr size_t kMostDecisions = 500;
  static constexpr size_t kMostPeriods = 720;
  static constexpr int64_t kPeriodSeconds = 5;
  static constexpr size_t kLatencyBins = 96;

  struct CacheUse {
    size_t hits = 0;
    size_t similar = 0;
    size_t misses = 0;
    int64_t saved_tokens = 0;
    size_t lists = 0;  // Of tools, long enough to trim.
    size_t trimmed = 0;
    size_t searches = 0;
    size_t saved_tool_tokens = 0;
    size_t lost_tool_tokens = 0;

    void add(const Decision& decision);
  };
  struct Use {
    size_t requests = 0;
    size_t limited = 0;
    int64_t input = 0;
    int64_t output = 0;
    size_t injections = 0;
    std::map<std::string, size_t> pii;
    CacheUse cache;
  };
  struct Period {
    int64_t start;
    size_t requests = 0;
    size_t switchable = 0;
    size_t thinking = 0;
    double saved_tokens = 0;
    double saved_seconds = 0;
    double input = 0;  // Of the replies that say what was cached.
    double cached = 0;
    double predicted_input = 0;
    double predicted_cached = 0;
    std::array<uint32_t, kLatencyBins> latencies{};
    std::map<std::string, size_t> picks{};
  };

  void add_to_period(const Decision& decision);

  std::deque<Decision> decisions_;
  std::unordered_map<std::string, Use> uses_;
  std::deque<Period> periods_;
};

}  // namespace reckon::telemetry
