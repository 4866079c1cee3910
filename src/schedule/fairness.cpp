#include "schedule/fairness.h"

#include <algorithm>
#include <cmath>

namespace reckon::schedule {
namespace {

constexpr double kActiveSeconds = 60;
constexpr double kUsageSeconds = 15;
constexpr double kCrowdingSeconds = 5;
constexpr double kOutputTokenWeight = 2;
constexpr double kOpenPerReplica = 4;
// Where a replica publishes no metrics and replies do not stream, only the count of requests shows a queue.
constexpr size_t kManyRequests = 16;
// Reserved replicas are meant to be idle nine tenths of the time.
constexpr double kHeadroom = 10;

// A line at every replica is the first sign of a flood. By the time that they are full, nobody else gets through for
// seconds.
bool has_a_line(const Option& option) {
  const Replica& replica = *option.replica;
  return replica.prefilling() >= 2 && replica.work_ahead() > kChunkSeconds && !replica.reads_at_once();
}

}  // namespace

// Idleness earns nothing: a tenant that comes back starts level with those that are being served.
void Fairness::arrived(const Demand& demand, double now) {
  Share& share = shares_[demand.tenant];
  if (share.waiting == 0) share.served = std::max(share.served, virtual_time_);
  share.usage *= std::exp((share.last_seen - now) / kUsageSeconds);
  share.last_seen = now;
  share.weight = demand.weight;
  ++share.open;
}

void Fairness::placed(const Demand& demand, double fresh_tokens, double time) {
  Share& share = shares_[demand.tenant];
  if (share.waiting > 0) virtual_time_ = std::max(virtual_time_, share.served);
  share.served += fresh_tokens / share.weight;
  share.usage += time / kUsageSeconds;
}

void Fairness::generated(TenantId tenant, double tokens) {
  Share& share = shares_[tenant];
  share.served += kOutputTokenWeight * tokens / share.weight;
}

void Fairness::set_waiting(TenantId tenant, int change) { shares_[tenant].waiting += static_cast<size_t>(change); }

void Fairness::restrict(TenantId tenant, std::vector<Option>& options, const config::Scheduling& settings, double now) {
  if (!settings.is_shared || options.empty()) return;
  double weights = 0;
  double quiet_weights = 0;
  double quiet_usage = 0;
  bool any_crowds = false;
  for (const auto& [id, share] : shares_) {
    if (now - share.last_seen > kActiveSeconds && share.open == 0) continue;
    weights += share.weight;
    any_crowds = any_crowds || now < share.crowding_until;
    if (now < share.crowding_until || id == tenant) continue;
    quiet_weights += share.weight;
    quiet_usage += share.usage;
  }
  Share& own = shares_[tenant];
  const bool counts = weights > own.weight && options.size() > 1;
  const auto is_full = [&](const Option& option) {
    const Replica& replica = *option.replica;
    return saturation_of(replica, settings) >= 1 ||
           (counts && !replica.has_gauges() && replica.in_flight() >= kManyRequests);
  };
  const auto replicas = static_cast<double>(options.size());
  const bool is_over = static_cast<double>(own.open) > kOpenPerReplica * std::max(1.0, replicas * own.weight / weights);
  const auto full = static_cast<double>(std::ranges::count_if(options, is_full));
  const bool is_held_back = now < own.crowding_until && own.waiting > 0;
  const bool floods = counts && std::ranges::all_of(options, has_a_line);
  if (is_over && (2 * full >= replicas || is_held_back || floods)) own.crowding_until = now + kCrowdingSeconds;
  const bool crowds = now < own.crowding_until;
  if (!crowds && !any_crowds) return;
  if (!crowds) {
    quiet_weights += own.weight;
    quiet_usage += own.usage;
  }
  const double wanted = std::min(
      {std::ceil(kHeadroom * quiet_usage + 1e-9), std::ceil(replicas * quiet_weights / weights), replicas - 1});
  const auto reserved = options.end() - static_cast<ptrdiff_t>(wanted);
  if (crowds) {
    options.erase(reserved, options.end());
    std::erase_if(options, is_full);
  } else if (!std::all_of(reserved, options.end(), is_full)) {
    options.erase(options.begin(), reserved);
  }
}

}  // namespace reckon::schedule
