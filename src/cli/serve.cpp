#include <malloc.h>

#include <csignal>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "serve/application.h"
#include "sim/demo_fleet.h"

namespace reckon::cli {
namespace {

constexpr size_t kDemoReplicas = 3;

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Left to itself, malloc learns from large bodies to keep tens of megabytes that it no longer needs.
  mallopt(M_MMAP_THRESHOLD, kMiB);
  mallopt(M_TRIM_THRESHOLD, 8 * kMiB);
}

// The file, with the command line laid over it.
config::Config configure(const ServeOptions& options, std::vector<Url> backends) {
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  if (!options.listen.empty()) config.listen = parse_host_port(options.listen).or_throw();
  if (!options.admin.empty()) config.admin_listen = parse_host_port(options.admin).or_throw();
  if (!options.audit.empty()) config.audit_path = options.audit;
  config.shadow = config.shadow || options.shadow;
  if (options.threads > 0) config.threads = options.threads;
  for (const std::string& backend : options.backends) backends.push_back(parse_url(backend).or_throw());
  if (!backends.empty())
    config.models = {{.replicas = std::move(backends), .api_key = environment("RECKON_BACKEND_KEY")}};
  if (config.models.empty()) {
    fail(Fault::kBadConfig, "there is nothing to route to", "no backend or model is given",
         "pass --backend URL, or --config with a `models` list, or --demo for a simulated fleet");
  }
  if (options.family.empty()) return config;
  if (config.families.named(options.family) == nullptr) {
    fail(Fault::kBadConfig, "there is no family " + quote(options.family), "",
         suggest(options.family, config.families.names()));
  }
  for (config::Model& model : config.models) {
    if (model.family.empty()) model.family = options.family;
  }
  return config;
}

}  // namespace

int serve(const ServeOptions& options) {
  if (!options.ext_proc.empty())
    fail(Fault::kBadConfig, "this version of Reckon lacks --ext-proc", "", "make Reckon an HTTP upstream of Envoy");
  prepare_process();
  std::optional<sim::DemoFleet> demo;
  if (options.demo) {
    demo.emplace(kDemoReplicas);
    log::info("the replicas are simulated: ask for the model \"auto\", and see x-reckon-reasoning in the reply");
  }
  serve::run([&] { return configure(options, demo ? demo->urls() : std::vector<Url>()); });
  return 0;
}

}  // namespace reckon::cli
