#include "schedule/fairness.h"

#include <algorithm>
#include <cmath>

#include "schedule/saturation.h"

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
constexpr double kMostSaturationForLow = 0.5;
constexpr double kLineSeconds = 0.1;
constexpr double kMillionths = 1e6;

// A line at every replica is the first sign of a flood. By the time that they are full, nobody else gets through for
// seconds.
bool has_a_line(const Option& option) {
  const Rank& rank = *option.rank;
  return rank.prefilling() >= 2 && rank.work_ahead() > kLineSeconds && !rank.reads_at_once();
}

}  // namespace

void Fairness::Total::add(const Share& share, int sign) {
  count += sign;
  weight += sign * std::llround(share.weight * kMillionths);
  usage = std::max(0.0, usage + sign * share.usage);
}

// Idleness earns nothing: a tenant that comes back starts level with those that are being served.
void Fairness::arrived(const Demand& demand, double now) {
  const auto [entry, is_new] = shares_.try_emplace(demand.share());
  Share& share = entry->second;
  Total& total = total_of(demand.share());
  if (!is_new) total.add(share, -1);
  if (share.waiting == 0) share.served = std::max(share.served, virtual_time_);
  if (!is_new) share.usage *= std::exp((share.last_seen - now) / kUsageSeconds);
  share.last_seen = now;
  share.weight = demand.weight;
  ++share.open;
  total.add(share, 1);
  if (!share.arrival) share.arrival = recent_.insert(recent_.end(), demand.share());
  recent_.splice(recent_.end(), recent_, *share.arrival);
  expire(now);
}

void Fairness::placed(const Demand& demand, double fresh_tokens, double time) {
  Share& share = shares_.at(demand.share());
  if (share.waiting > 0) virtual_time_ = std::max(virtual_time_, share.served);
  share.served += fresh_tokens / share.weight;
  share.usage += time / kUsageSeconds;
  total_of(demand.share()).usage += time / kUsageSeconds;
}

void Fairness::generated(ShareId id, double tokens) {
  Share& share = shares_.at(id);
  share.served += kOutputTokenWeight * tokens / share.weight;
}

void Fairness::ended(ShareId id) {
  --shares_.at(id).open;
  drop_if_inactive(id);
}

void Fairness::set_waiting(ShareId id, int change) { shares_.at(id).waiting += static_cast<size_t>(change); }

void Fairness::expire(double now) {
  while (!recent_.empty() && now - shares_.at(recent_.front()).last_seen > kActiveSeconds) {
    shares_.at(recent_.front()).arrival.reset();
    drop_if_inactive(recent_.front());
    recent_.pop_front();
  }
  std::erase_if(crowding_, [&](ShareId id) { return now >= shares_.at(id).crowding_until; });
}

void Fairness::drop_if_inactive(ShareId id) {
  const Share& share = shares_.at(id);
  if (share.open > 0 || share.arrival) return;
  total_of(id).add(share, -1);
  crowding_.erase(id);
  shares_.erase(id);
}

// Its prompts wait here, where others can pass them, and not in a replica, where they cannot.
void Fairness::restrict_low(std::vector<Option>& options, const config::Scheduling& settings) const {
  const bool has_others = total_.count > 0;
  // By the square-root rule of queueing theory, a request seldom finds all of this many busy.
  const double needed = has_others ? std::ceil(total_.usage + 3 * std::sqrt(total_.usage) + 1e-9) : 0;
  options.resize(options.size() - std::min(static_cast<size_t>(needed), options.size() - 1));
  std::erase_if(options, [&](const Option& option) {
    return has_a_line(option) || saturation_of(*option.rank, settings) >= (has_others ? kMostSaturationForLow : 1);
  });
}

void Fairness::restrict(ShareId id, std::vector<Option>& options, const config::Scheduling& settings, double now) {
  if (options.empty()) return;
  expire(now);
  if (priority_of(id) == config::Priority::kLow) return restrict_low(options, settings);
  if (!settings.is_shared) return;
  Share& own = shares_.at(id);
  const auto weights = static_cast<double>(total_.weight);
  const bool counts = total_.count > 1 && options.size() > 1;
  const auto is_full = [&](const Option& option) {
    const Rank& rank = *option.rank;
    return saturation_of(rank, settings) >= 1 || (counts && !rank.has_gauges() && rank.in_flight() >= kManyRequests);
  };
  const auto ranks = static_cast<double>(options.size());
  const bool is_over =
      static_cast<double>(own.open) > kOpenPerReplica * std::max(1.0, ranks * own.weight * kMillionths / weights);
  const auto full = static_cast<double>(std::ranges::count_if(options, is_full));
  const bool is_held_back = now < own.crowding_until && own.waiting > 0;
  const bool floods = counts && std::ranges::all_of(options, has_a_line);
  if (is_over && (2 * full >= ranks || is_held_back || floods)) own.crowding_until = now + kCrowdingSeconds;
  const bool crowds = now < own.crowding_until;
  if (crowds) crowding_.insert(id);
  if (crowding_.empty()) return;
  Total quiet = total_;
  for (const ShareId other : crowding_) quiet.add(shares_.at(other), -1);
  const double wanted = std::min({std::ceil(kHeadroom * quiet.usage + 1e-9),
                                  std::ceil(ranks * static_cast<double>(quiet.weight) / weights), ranks - 1});
  const auto reserved = options.end() - static_cast<ptrdiff_t>(wanted);
  if (crowds) {
    options.erase(reserved, options.end());
    std::erase_if(options, is_full);
  } else if (!std::all_of(reserved, options.end(), is_full)) {
    options.erase(options.begin(), reserved);
  }
}

}  // namespace reckon::schedule
