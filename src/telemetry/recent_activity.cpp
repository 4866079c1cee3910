#include "telemetry/recent_activity.h"

#include <ranges>

#include "audit/record.h"

namespace reckon::telemetry {
namespace {

constexpr double kBinsPerDoubling = 4;
constexpr double kShortestSeconds = 1e-4;

int64_t seconds_of(WallTime time) { return time.time_since_epoch() / 1s; }

}  // namespace

void RecentActivity::add_to_period(const Decision& d) {
  const int64_t start =
      seconds_of(d.time + std::chrono::duration_cast<WallTime::duration>(d.duration)) / kPeriodSeconds * kPeriodSeconds;
  if (periods_.empty() || periods_.back().start < start) periods_.push_back({start});
  if (periods_.size() > kMostPeriods) periods_.pop_front();
  Period& period = periods_.back();
  ++period.requests;
  ++period.picks[d.call().replica];
  period.switchable += d.why != Why::kNoTemplate ? 1 : 0;
  period.thinking += d.thinks ? 1 : 0;
  period.saved_tokens += d.saved_estimate;
  period.saved_seconds += d.saved_seconds();
  period.predicted_input += static_cast<double>(d.call().predicted_tokens);
  period.predicted_cached += static_cast<double>(d.call().predicted_cached);
  period.input += static_cast<double>(d.call().usage.cached ? d.call().usage.input.value_or(0) : 0);
  period.cached += static_cast<double>(d.call().usage.cached.value_or(0));
  const double bin =
      kBinsPerDoubling * std::log2(1 + seconds(d.call().first_token.value_or(d.duration)) / kShortestSeconds);
  ++period.latencies[std::min(static_cast<size_t>(bin), kLatencyBins - 1)];
}

void RecentActivity::CacheUse::add(const Decision& d) {
  if (!d.cache.result.empty()) ++(d.cache.result == "hit" ? hits : d.cache.result == "miss" ? misses : similar);
  if (!d.cache.result.empty() && d.cache.result != "miss")
    saved_tokens += d.usage().input.value_or(0) + d.usage().output.value_or(0);
  lists += d.tools.offered > 0 ? 1 : 0;
  trimmed += d.tools.kept < d.tools.offered ? 1 : 0;
  searches += d.tools.searches;
  saved_tool_tokens += d.tools.saved_tokens;
  lost_tool_tokens += d.tools.lost_tokens;
}

void RecentActivity::record(Decision decision) {
  Use& use = uses_[decision.tenant_name];
  ++use.requests;
  use.limited += decision.status == 429 && decision.call().attempts == 0 ? 1 : 0;
  use.cache.add(decision);
  use.input += decision.usage().input.value_or(0);
  use.output += decision.usage().output.value_or(0);
  use.injections += decision.guards.injection ? 1 : 0;
  for (const auto& [type, count] : decision.guards.pii) use.pii[type] += count;
  if (decision.call().attempts > 0 && decision.status < 400) add_to_period(decision);
  decisions_.push_front(std::move(decision));
  if (decisions_.size() > kMostDecisions) decisions_.pop_back();
}

void RecentActivity::keep_only(const std::unordered_set<std::string>& tenants) {
  std::erase_if(uses_, [&](const auto& entry) { return !tenants.contains(entry.first); });
}

std::string RecentActivity::record_of(const std::string& request_id) const {
  const auto found = std::ranges::find(decisions_, request_id, &Decision::request_id);
  return found != decisions_.end() ? audit::format_record(*found) : "";
}

void RecentActivity::write_decisions(json::Writer& out) const {
  out.begin_array();
  for (const Decision& decision : decisions_)
    out.begin_object()
        .key("record")
        .raw(audit::format_record(decision))
        .field("reason", meaning_of(decision.why))
        .end_object();
  out.end_array();
}

void RecentActivity::write_use(json::Writer& out, const std::string& tenant) const {
  const Use use = uses_.contains(tenant) ? uses_.at(tenant) : Use();
  out.begin_object()
      .field("requests", use.requests)
      .field("limited", use.limited)
      .field("input_tokens", use.input)
      .field("output_tokens", use.output);
  out.field("injections", use.injections).key("pii").begin_object();
  for (const auto& [type, count] : use.pii) out.field(type, count);
  out.end_object().end_object();
}

void RecentActivity::write_cache_use(json::Writer& out, const std::string& tenant) const {
  const CacheUse use = uses_.contains(tenant) ? uses_.at(tenant).cache : CacheUse();
  out.field("hits", use.hits).field("similar", use.similar).field("misses", use.misses);
  out.field("saved_tokens", use.saved_tokens).key("tools").begin_object().field("lists", use.lists);
  out.field("trimmed", use.trimmed).field("searches", use.searches).field("saved_tokens", use.saved_tool_tokens);
  out.field("lost_tokens", use.lost_tool_tokens).end_object();
}

void RecentActivity::write_history(json::Writer& out, WallTime now) const {
  out.begin_array();
  for (const Period& period : periods_) {
    if (period.start < seconds_of(now) - static_cast<int64_t>(kMostPeriods) * kPeriodSeconds) continue;
    size_t bin = 0;
    for (size_t below = 0; (below += period.latencies[bin]) * 20 < period.requests * 19;) ++bin;
    out.begin_object()
        .field("time", period.start)
        .field("requests", period.requests)
        .field("switchable", period.switchable)
        .field("thinking", period.thinking);
    out.field("saved_tokens", period.saved_tokens)
        .field("saved_seconds", period.saved_seconds)
        .field("input", period.input)
        .field("cached", period.cached);
    out.field("predicted_input", period.predicted_input).field("predicted_cached", period.predicted_cached);
    out.field("p95", kShortestSeconds * (std::exp2((static_cast<double>(bin) + 0.5) / kBinsPerDoubling) - 1));
    out.field("most_picks", std::ranges::max(period.picks | std::views::values)).end_object();
  }
  out.end_array();
}

}  // namespace reckon::telemetry
