#include "cli/fleet_options.h"

#include "base/file.h"
#include "base/text.h"

namespace reckon::cli {

config::Config configure(const FleetOptions& options, const std::vector<Url>& simulated) {
  config::Config config = options.config.empty() ? config::Config() : config::load(options.config);
  if (!options.backends.empty() || !simulated.empty()) {
    config.models = {{.replicas = simulated, .api_key = environment("RECKON_BACKEND_KEY")}};
    for (const std::string& backend : options.backends)
      config.models[0].add_replica(backend, config::kDefaultPool).or_throw();
  }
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

}  // namespace reckon::cli
