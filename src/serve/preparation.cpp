#include "serve/preparation.h"

#include <sys/resource.h>

#include "base/log.h"
#include "base/text.h"
#include "serve/key_source.h"

namespace reckon::serve {
namespace {

// More than an encoder thread can finish within the deadline would only wait in vain.
constexpr size_t kWaitingPerEncoderThread = 8;

// Each open request takes two descriptors. Running out of them would look like the replicas' failure.
void fit_connections_to_descriptors(Limits& limits) {
  constexpr size_t kSpareDescriptors = 128;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NOFILE, &files);
  const size_t room = (files.rlim_cur - std::min<size_t>(kSpareDescriptors, files.rlim_cur / 2)) / 2;
  if (room >= limits.connections) return;
  limits.connections = room;
  log::info(concat("the limit on open files (ulimit -Hn) lowers limits.connections to ", room));
}

bool uses_tls(const config::Model& model) {
  return std::ranges::any_of(model.replicas, &Url::tls) ||
         std::ranges::any_of(model.sources, [](const config::Source& source) { return source.url.tls; });
}

}  // namespace

Prepared prepare(config::Config config, const router::Snapshot& before) {
  fit_connections_to_descriptors(config.limits);
  Prepared next{.server = {config.limits, config.timeouts}, .envoy_server = {config.limits, config.timeouts}};
  if (!config.tls.certificate.empty()) next.server.tls = net::make_server_tls(config.tls.certificate, config.tls.key);
  if (config.envoy.uses_tls)
    next.envoy_server.tls = net::make_server_tls(config.tls.certificate, config.tls.key, /*for_http2=*/true);
  if (config.envoy.listen && !config.envoy.encrypts_upstream && std::ranges::any_of(config.models, uses_tls)) {
    fail(Fault::kBadConfig, "an https replica cannot be used through Envoy",
         "Envoy would send it prompts and keys in clear",
         "give Envoy's cluster TLS, and then set ext_proc.upstream_tls");
  }
  KeySource::check(config.tenancy.jwt);
  if (std::ranges::any_of(config.models, uses_tls) || config.tenancy.jwt.jwks.starts_with("https"))
    next.snapshot.replica_tls = net::make_client_tls(config.tls.replica_ca);
  const encoder::PoolLimits limits{.threads = config.classifier.threads,
                                   .waiting_per_tenant = kWaitingPerEncoderThread * config.classifier.threads};
  if (config.classifies()) next.snapshot.models = policy::Models::load(config, limits, before.models);
  if (!config.audit.path.empty()) next.journal = std::make_shared<audit::Journal>(config);
  next.snapshot.config = std::move(config);
  return next;
}

}  // namespace reckon::serve
