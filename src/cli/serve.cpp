#include <csignal>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/fleet_options.h"
#include "serve/application.h"
#include "sim/demo_fleet.h"
#include "sim/demo_traffic.h"

namespace reckon::cli {
namespace {

constexpr size_t kDemoReplicas = 3;

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

config::Config configure(const ServeOptions& options, const std::vector<Url>& simulated) {
  config::Config config = cli::configure(options.fleet, simulated);
  if (!options.listen.empty()) config.listen = parse_host_port(options.listen).or_throw();
  if (!options.admin.empty()) config.admin_listen = parse_host_port(options.admin).or_throw();
  if (!options.ext_proc.empty()) config.envoy.listen = parse_host_port(options.ext_proc).or_throw();
  if (!options.audit.empty()) config.audit.path = options.audit;
  if (options.threads > 0) config.threads = options.threads;
  if (options.max_loss) config.reasoning.max_loss = options.max_loss;
  config.shadow = config.shadow || options.shadow;
  return config;
}

}  // namespace

int serve(const ServeOptions& options) {
  prepare_process();
  std::optional<sim::DemoFleet> demo;
  if (options.demo) {
    demo.emplace(kDemoReplicas);
  }
  std::optional<sim::DemoTraffic> traffic;
  serve::run(
      [&] { return configure(options, demo ? demo->urls() : std::vector<Url>()); },
      [&](const Url& url) {
        if (demo)
          log::info("the replicas are simulated: ask for the model \"auto\", and see x-reckon-reasoning in the reply");
        if (options.traffic) traffic.emplace(url);
      });
  return 0;
}

}  // namespace reckon::cli
