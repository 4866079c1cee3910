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
constexpr double kMillionths = 1e6;

// A line at every replica is the first sign of a flood. By the time that they are full, nobody else gets through for
// seconds.
bool has_a_line(const Option& option) {
  const Replica& replica = *option.replica;
  return replica.prefilling() >= 2 && replica.work_ahead() > kChunkSeconds && !replica.reads_at_once();
}

}  // namespace

void Fairness::Total::add(const Share& share, int sign) {
  weight += sign * std::llround(share.weight * kMillionths);
  usage = std::max(0.0, usage + sign * share.usage);
}

// Idleness earns nothing: a tenant that comes back starts level with those that are being served.
void Fairness::arrived(const Demand& demand, double now) {
  const auto [entry, is_new] = shares_.try_emplace(demand.tenant);
  Share& share = entry->second;
  if (!is_new) total_.add(share, -1);
  if (share.waiting == 0) share.served = std::max(share.served, virtual_time_);
  if (!is_new) share.usage *= std::exp((share.last_seen - now) / kUsageSeconds);
  share.last_seen = now;
  share.weight = demand.weight;
  ++share.open;
  total_.add(share, 1);
  if (!share.arrival) share.arrival = recent_.insert(recent_.end(), demand.tenant);
  recent_.splice(recent_.end(), recent_, *share.arrival);
  expire(now);
}

void Fairness::placed(const Demand& demand, double fresh_tokens, double time) {
  Share& share = shares_.at(demand.tenant);
  if (share.waiting > 0) virtual_time_ = std::max(virtual_time_, share.served);
  share.served += fresh_tokens / share.weight;
  share.usage += time / kUsageSeconds;
  total_.usage += time / kUsageSeconds;
}

void Fairness::generated(TenantId tenant, double tokens) {
  Share& share = shares_.at(tenant);
  share.served += kOutputTokenWeight * tokens / share.weight;
}

void Fairness::ended(TenantId tenant) {
  --shares_.at(tenant).open;
  drop_if_inactive(tenant);
}

void Fairness::set_waiting(TenantId tenant, int change) { shares_.at(tenant).waiting += static_cast<size_t>(change); }

void Fairness::expire(double now) {
  while (!recent_.empty() && now - shares_.at(recent_.front()).last_seen > kActiveSeconds) {
    shares_.at(recent_.front()).arrival.reset();
    drop_if_inactive(recent_.front());
    recent_.pop_front();
  }
  std::erase_if(crowding_, [&](TenantId tenant) { return now >= shares_.at(tenant).crowding_until; });
}

void Fairness::drop_if_inactive(TenantId tenant) {
  const Share& share = shares_.at(tenant);
  if (share.open > 0 || share.arrival) return;
  total_.add(share, -1);
  crowding_.erase(tenant);
  shares_.erase(tenant);
}

void Fairness::restrict(TenantId tenant, std::vector<Option>& options, const config::Scheduling& settings, double now) {
  if (!settings.is_shared || options.empty()) return;
  expire(now);
  Share& own = shares_.at(tenant);
  const auto weights = static_cast<double>(total_.weight);
  const bool counts = shares_.size() > 1 && options.size() > 1;
  const auto is_full = [&](const Option& option) {
    const Replica& replica = *option.replica;
    return saturation_of(replica, settings) >= 1 ||
           (counts && !replica.has_gauges() && replica.in_flight() >= kManyRequests);
  };
  const auto replicas = static_cast<double>(options.size());
  const bool is_over =
      static_cast<double>(own.open) > kOpenPerReplica * std::max(1.0, replicas * own.weight * kMillionths / weights);
  const auto full = static_cast<double>(std::ranges::count_if(options, is_full));
  const bool is_held_back = now < own.crowding_until && own.waiting > 0;
  const bool floods = counts && std::ranges::all_of(options, has_a_line);
  if (is_over && (2 * full >= replicas || is_held_back || floods)) own.crowding_until = now + kCrowdingSeconds;
  const bool crowds = now < own.crowding_until;
  if (crowds) crowding_.insert(tenant);
  if (crowding_.empty()) return;
  Total quiet = total_;
  for (const TenantId other : crowding_) quiet.add(shares_.at(other), -1);
  const double wanted = std::min({std::ceil(kHeadroom * quiet.usage + 1e-9),
                                  std::ceil(replicas * static_cast<double>(quiet.weight) / weights), replicas - 1});
  const auto reserved = options.end() - static_cast<ptrdiff_t>(wanted);
  if (crowds) {
    options.erase(reserved, options.end());
    std::erase_if(options, is_full);
  } else if (!std::all_of(reserved, options.end(), is_full)) {
    options.erase(options.begin(), reserved);
  }
}

}  // namespace reckon::schedule
