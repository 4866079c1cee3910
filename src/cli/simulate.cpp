#include <csignal>

#include "base/file.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/config.h"
#include "learn/table.h"
#include "sim/demo_fleet.h"
#include "sim/simulation.h"

namespace reckon::cli {
namespace {

// About what the default hardware can take of the public traces.
constexpr double kUsualRate = 1.9;
constexpr double kUsualUsers = 15;

void check_name(const std::string& name, const std::vector<std::string>& known, std::string_view kind) {
  if (std::ranges::count(known, name) == 0)
    fail(Fault::kBadInput, concat("there is no ", kind, " ", quote(name)), "", suggest(name, known));
}

std::vector<sim::Hardware> hardware_of(const SimulateOptions& options) {
  std::vector<std::string> known;
  for (const sim::Hardware& one : sim::kHardware) known.emplace_back(one.name);
  std::vector<sim::Hardware> chosen;
  for (const std::string& name : options.hardware) {
    check_name(lower(name), known, "hardware");
    chosen.push_back(*std::ranges::find(sim::kHardware, lower(name), &sim::Hardware::name));
  }
  return chosen;
}

int serve_fleet(const SimulateOptions& options) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  const sim::DemoFleet fleet(options.replicas, hardware_of(options), options.ranks);
  std::string lines;
  for (const Url& url : fleet.urls()) append(lines, url.text(), "\n");
  File::append_to("-").write(lines);
  int received = 0;
  return sigwait(&signals, &received);
}

std::vector<learn::Table::Cell> describe(const sim::Scenario& scenario, const sim::Report& report) {
  return {scenario.policy,
          static_cast<size_t>(scenario.seed),
          scenario.load,
          report.requests,
          report.refused,
          report.on_target,
          report.ttft_mean,
          report.ttft_p50,
          report.ttft_p95,
          report.ttft_p99,
          1000 * report.token_time,
          report.hit_rate,
          report.predicted_hit_rate,
          report.skew,
          report.preemptions};
}

}  // namespace

int simulate(const SimulateOptions& options) {
  if (options.serve) return serve_fleet(options);
  if (options.trace.empty())
    fail(Fault::kBadInput, "there is nothing to simulate", "", "name a trace, or pass --serve");
  const sim::Trace trace = sim::read_trace(options.trace);
  if (options.flood > 0 && trace.is_closed_loop())
    fail(Fault::kBadInput, "--flood needs a trace of arrivals", "this one has sessions", "use one with timestamps");
  if (options.prefill >= options.replicas)
    fail(Fault::kBadInput, "no replica is left to decode", "", "make --prefill less than --replicas");
  if (options.prefill > 0 && options.faults)
    fail(Fault::kBadInput, "faults are not simulated with prefill replicas", "", "leave out --faults or --prefill");
  if (options.ranks > 1)
    fail(Fault::kBadInput, "--ranks needs --serve", "in a trace's run, ranks would be just like replicas",
         "raise --replicas");
  const double usual = (trace.is_closed_loop() ? kUsualUsers : kUsualRate) * static_cast<double>(options.replicas);
  sim::Scenario base{"",
                     options.config.empty() ? config::Scheduling() : config::load(options.config).scheduling,
                     hardware_of(options),
                     options.replicas,
                     options.load > 0 ? options.load : usual,
                     0,
                     options.seconds,
                     options.faults,
                     options.flood,
                     options.prefill};
  std::vector<sim::Scenario> scenarios;
  for (const std::string& policy : options.policies.empty() ? sim::policy_names() : options.policies) {
    check_name(base.policy = lower(policy), sim::policy_names(), "policy");
    for (const uint64_t seed : options.seeds) scenarios.emplace_back(base).seed = seed;
  }
  learn::Table table{options.capacity ? "At each policy's capacity" : "At one load",
                     {"policy", "seed", trace.is_closed_loop() ? "users" : "rate", "requests", "refused", "on target",
                      "ttft mean", "p50", "p95", "p99", "token ms", "hit rate", "predicted", "skew", "preempted"}};
  table.note = "Simulated: it ranks policies, and predicts no real fleet's latency.";
  table.rows.resize(scenarios.size());
  {
    Progress progress("simulating", scenarios.size());
    parallel_for(
        scenarios.size(), options.threads > 0 ? options.threads : available_cores(), [&](size_t i, size_t /*worker*/) {
          if (options.capacity) scenarios[i].load = sim::find_capacity(trace, scenarios[i]);
          table.rows[i] =
              describe(scenarios[i], scenarios[i].load > 0 ? sim::simulate(trace, scenarios[i]) : sim::Report());
          progress.advance();
        });
  }
  File::append_to("-").write(options.json ? table.json() : table.text());
  return 0;
}

}  // namespace reckon::cli
