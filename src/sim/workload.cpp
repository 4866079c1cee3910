#include "sim/workload.h"

#include <cmath>

namespace reckon::sim {
namespace {

constexpr double kSessionSeconds = 3000;
constexpr double kUnscoredSessions = 0.2;
constexpr double kUnscoredArrivals = 0.1;
constexpr double kJitterSeconds = 3;
constexpr size_t kSystemPrompts = 4;
constexpr size_t kSystemTokens = 12'288;
// A trace is played once for each this many replicas, so that a larger fleet gets as much to cache.
constexpr size_t kReplicasPerCopy = 8;

}  // namespace

Workload::Workload(const Trace& trace, const Scenario& scenario)
    : trace_(trace), scenario_(scenario), random_(scenario.seed), end_(kSessionSeconds) {
  const size_t copies = std::max<size_t>(1, scenario.replicas / kReplicasPerCopy);
  if (!trace.is_closed_loop()) end_ = static_cast<double>(trace.arrivals.size() * copies) / scenario.load;
  if (scenario.seconds > 0) end_ = trace.is_closed_loop() ? scenario.seconds : std::min(end_, scenario.seconds);
}

// Each copy has its own blocks. All but the first are shifted a little, so that their bursts do not coincide.
void Workload::add_arrivals(double rate, size_t copies, TenantId tenant, std::vector<Job>& jobs) {
  const std::vector<TracedRequest>& all = trace_.arrivals;
  const double duration = static_cast<double>(all.size() * copies) / rate;
  const double scale = duration / std::max(all.back().time - all[0].time, 1e-3);
  for (size_t copy = 0; copy < copies; ++copy) {
    for (double start = copy > 0 ? random_.unit() * end_ * kUnscoredArrivals : 0; start < end_; start += duration) {
      const uint64_t scope = random_.next();
      for (const TracedRequest& request : all) {
        const double time =
            start +
            (request.time - all[0].time + (trace_.has_coarse_clock ? random_.unit() * kJitterSeconds : 0)) * scale;
        if (time <= end_)
          jobs.push_back(
              {time, &request, scope, tenant == TenantId::kAnonymous && time >= kUnscoredArrivals * end_, tenant});
      }
    }
  }
}

Job Workload::start_session(uint64_t user_seed, double time) const {
  const std::vector<TracedRequest>& session = trace_.sessions[user_seed % trace_.sessions.size()];
  return {time, session.data(), user_seed, time >= kUnscoredSessions * end_, TenantId::kAnonymous, &session, user_seed};
}

std::vector<Job> Workload::first_jobs() {
  std::vector<Job> jobs;
  for (long user = 0; trace_.is_closed_loop() && user < std::lround(scenario_.load); ++user) {
    const uint64_t user_seed = random_.next();
    jobs.push_back(start_session(user_seed, random_.unit() * end_ * kUnscoredSessions / 2));
  }
  if (trace_.is_closed_loop()) return jobs;
  const size_t copies = std::max<size_t>(1, scenario_.replicas / kReplicasPerCopy);
  add_arrivals(scenario_.load, copies, TenantId::kAnonymous, jobs);
  if (scenario_.flood > 0) add_arrivals(scenario_.flood, copies, TenantId{1}, jobs);
  return jobs;
}

std::optional<Job> Workload::after(const Job& job, double now) const {
  if (job.session == nullptr) return std::nullopt;
  Job next = job;
  if (++next.request == job.session->data() + job.session->size())
    next = start_session(Random::mix(job.user_seed), now);
  next.arrival = now + next.request->time;
  next.is_scored = next.arrival >= kUnscoredSessions * end_;
  return next.arrival <= end_ ? std::optional(next) : std::nullopt;
}

std::vector<Block> Workload::blocks(const Job& job) const {
  return blocks_of(*job.request, trace_.block_tokens, job.scope,
                   job.session != nullptr ? kSystemTokens / trace_.block_tokens : 0,
                   Random::mix(job.scope) % kSystemPrompts);
}

}  // namespace reckon::sim
