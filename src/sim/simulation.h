// Plays a trace against simulated replicas, through the shipped Scheduler or a baseline. The same seed gives the same
// run.
#pragma once

#include "config/scheduling.h"
#include "sim/engine.h"
#include "sim/trace.h"

namespace reckon::sim {

struct Scenario {
  std::string policy = "auto";  // One of Reckon's, or a baseline.
  config::Scheduling scheduling{};
  std::vector<Hardware> hardware{kHardware[0]};  // Replicas take these in turn.
  size_t replicas = 8;
  double load = 0;  // Requests a second, or users.
  uint64_t seed = 0;
  double seconds = 0;       // The longest that requests keep coming. 0: the whole trace, or 3,000 s of sessions.
  bool has_faults = false;  // Crashes, lost metrics, and replicas that come and go.
  double flood = 0;         // Requests a second from another tenant, which are not scored.
  size_t prefill = 0;       // This many of the replicas only read prompts, as vLLM's NIXL connector allows.
};

struct Report {
  size_t requests = 0;
  size_t refused = 0;
  size_t retries = 0;
  size_t preemptions = 0;
  double on_target = 0;  // The share within both targets.
  double ttft_mean = 0;
  double ttft_p50 = 0;
  double ttft_p95 = 0;
  double ttft_p99 = 0;
  double token_time = 0;
  double hit_rate = 0;
  double predicted_hit_rate = 0;
  double skew = 0;  // The busiest replica's prompt tokens over the mean.
  double longest_hold = 0;

  [[nodiscard]] bool is_within_capacity(const config::Scheduling& targets) const {
    return on_target >= 0.9 && refused == 0 && ttft_p99 <= 4 * reckon::seconds(targets.ttft_target);
  }
};

std::vector<std::string> policy_names();

// Throws a Failure if a prompt cannot fit a replica, or if the Scheduler loses or leaks a request.
Report simulate(const Trace& trace, const Scenario& scenario);

// The highest load that is within capacity, to about 1%. The search starts at the scenario's own.
double find_capacity(const Trace& trace, Scenario scenario);

}  // namespace reckon::sim
