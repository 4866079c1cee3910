#include "serve/prepared_config.h"

#include <sys/resource.h>

#include <set>

#include "base/log.h"
#include "base/text.h"
#include "tenants/jwks_reader.h"

namespace reckon::serve {
namespace {

// More than an encoder thread can finish within the deadline would only wait in vain.
constexpr size_t kWaitingPerEncoderThread = 8;
constexpr size_t kMostAdminConnections = 256;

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
  return std::ranges::any_of(model.all_replicas(), &Url::tls) ||
         std::ranges::any_of(model.sources, [](const config::Source& source) { return source.url.tls; });
}

bool enforces_guards(const config::Config& config) {
  return config.guards.enforces() || std::ranges::any_of(config.rules, [&](const config::Rule& rule) {
           return rule.adjust(config.guards).enforces();
         });
}

analysis::Models load_models(const config::Config& config, const analysis::Models& serving,
                             const analysis::Models& loading) {
  const encoder::PoolLimits limits{.threads = config.classifier.threads,
                                   .waiting_per_tenant = kWaitingPerEncoderThread * config.classifier.threads};
  analysis::Models known = loading.classifier && loading.classifier_settings == config.classifier ? loading : serving;
  known.signals = serving.signals;
  known.signals.insert(known.signals.end(), loading.signals.begin(), loading.signals.end());
  analysis::Models models = analysis::Models::load(config, limits, known);
  // The number of threads changes no finding, and a long conversation stays masked only while those are remembered.
  config::Classifier former = serving.classifier_settings;
  former.threads = config.classifier.threads;
  if (serving.classifier && serving.classifier->encoder().state() == classify::EncoderState::kReady &&
      former == config.classifier && serving.patterns == models.patterns) {
    models.scans = serving.scans;
  }
  return models;
}

}  // namespace

Prepared prepare(config::Config config, const analysis::Models& serving, const analysis::Models& loading) {
  fit_connections_to_descriptors(config.limits);
  Prepared next{.server = {config.limits, config.timeouts},
                .admin_server = {.limits = {.connections = kMostAdminConnections}},
                .envoy_server = {config.limits, config.timeouts}};
  if (!config.tls.certificate.empty()) next.server.tls = net::make_server_tls(config.tls.certificate, config.tls.key);
  if (config.admin_uses_tls) next.admin_server.tls = next.server.tls;
  if (config.envoy.uses_tls)
    next.envoy_server.tls = net::make_server_tls(config.tls.certificate, config.tls.key, /*for_http2=*/true);
  if (config.envoy.listen && !config.envoy.encrypts_upstream && std::ranges::any_of(config.models, uses_tls)) {
    fail(Fault::kBadConfig, "an https replica cannot be used through Envoy",
         "Envoy would send it prompts and keys in clear",
         "give Envoy's cluster TLS, and then set ext_proc.upstream_tls");
  }
  tenants::JwksReader::check(config.tenancy.jwt);
  if (std::ranges::any_of(config.models, uses_tls) || config.tenancy.jwt.jwks.starts_with("https"))
    next.snapshot.replica_tls = net::make_client_tls(config.tls.replica_ca);
  if (const config::SharedStore& store = config.shared; store.uses_tls) {
    next.valkey_tls = net::make_client_tls(store.ca_file);
    if (!store.certificate.empty()) net::use_certificate(next.valkey_tls, store.certificate, store.key, "valkey");
  }
  if (config.classifies()) next.snapshot.models = load_models(config, serving, loading);
  next.snapshot.models.load_for_retrieval(config, serving);
  if (!config.audit.path.empty()) next.journal = std::make_shared<audit::Journal>(config);
  next.snapshot.config = std::move(config);
  return next;
}

classify::EncoderState state_of_needed_encoders(const request::Snapshot& next, const request::Snapshot& serving) {
  using classify::EncoderState;
  const auto is_ready = [](const auto& model) { return model && model->encoder().state() == EncoderState::kReady; };
  std::set<EncoderState> states;
  const bool begins_enforcing = enforces_guards(next.config) && !enforces_guards(serving.config);
  if (next.models.classifier && next.config.classifier.use_encoder &&
      (is_ready(serving.models.classifier) || begins_enforcing)) {
    states.insert(next.models.classifier->encoder().state());
  }
  for (const auto& signal : next.models.signals) {
    for (const auto& former : serving.models.signals) {
      if (former->settings().name == signal->settings().name && is_ready(former))
        states.insert(signal->encoder().state());
    }
  }
  if (states.contains(EncoderState::kUnavailable)) return EncoderState::kUnavailable;
  return states.contains(EncoderState::kLoading) ? EncoderState::kLoading : EncoderState::kReady;
}

}  // namespace reckon::serve
