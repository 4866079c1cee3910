#include "sim/scoreboard.h"

#include <algorithm>

namespace reckon::sim {

Report Scoreboard::report(Report counted, size_t replicas) {
  Report report = counted;
  report.requests = served_.size() + report.refused;
  if (served_.empty()) return report;
  std::ranges::sort(served_, {}, &Served::ttft);
  const auto count = static_cast<double>(served_.size());
  const auto percentile = [&](double share) { return served_[static_cast<size_t>(share * (count - 1))].ttft; };
  report.ttft_p50 = percentile(0.5);
  report.ttft_p95 = percentile(0.95);
  report.ttft_p99 = percentile(0.99);
  std::vector<double> tokens(replicas);
  double all_tokens = 0;
  for (const Served& one : served_) {
    const bool is_on_target =
        one.ttft <= seconds(targets_.ttft_target) && one.token_time <= seconds(targets_.token_target);
    report.on_target += static_cast<double>(is_on_target);
    report.ttft_mean += one.ttft / count;
    report.token_time += one.token_time / count;
    report.hit_rate += static_cast<double>(one.cached);
    report.predicted_hit_rate += static_cast<double>(one.predicted);
    tokens[one.replica] += static_cast<double>(one.prompt);
    all_tokens += static_cast<double>(one.prompt);
  }
  report.on_target /= static_cast<double>(report.requests);
  report.hit_rate /= all_tokens;
  report.predicted_hit_rate /= all_tokens;
  report.skew = std::ranges::max(tokens) * static_cast<double>(replicas) / all_tokens;
  return report;
}

}  // namespace reckon::sim
