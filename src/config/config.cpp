#include "config/config.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/text.h"
#include "base/text_file.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFormatVersion = 1;
constexpr size_t kMaxFileBytes = 4 * kMiB;

void read_path(const Node& node, const fs::path& folder, std::string& path) {
  node.read(path);
  if (!path.empty() && path != "-") path = folder / path;
}

// A folder beside the file, if there is one; otherwise a hub's id.
std::string model_source(const Node& node, const fs::path& folder) {
  std::error_code ignored;
  const std::string source = node.is_set() ? node.text() : "";
  return !source.empty() && fs::is_directory(folder / source, ignored) ? (folder / source).string() : source;
}

void read_address(const Node& node, HostPort& address) {
  if (node.is_set()) address = node.check(parse_host_port(node.text()));
}

// A model without a name stands for whatever its replicas list, so then any name may turn out right.
void check_names(const Config& config) {
  std::vector<std::string> models(config.models.size());
  std::ranges::transform(config.models, models.begin(), &Model::name);
  const std::vector<std::string> pools = pools_of(config.models);
  const auto check_model = [&](const Mention& model) {
    const bool is_exact =
        model.place.empty() || std::ranges::count(models, model.name) + std::ranges::count(models, "") > 0;
    if (!models.empty() && !is_exact)
      fail(Fault::kBadConfig, model.place, "there is no such model", suggest(model.name, models));
  };
  check_model(config.reasoning.judge);
  const std::vector<std::string> tenants = config.tenancy.names();
  for (const Rule& rule : config.rules) {
    check_model(rule.model);
    for (const Mention& tenant : rule.when.tenants) check_mention(tenant, tenants, "tenant");
    check_mention(rule.prompt, names_of(config.prompts), "prompt");
  }
  for (const Tenant& tenant : config.tenancy.tenants) {
    std::ranges::for_each(tenant.models, check_model);
    for (const Mention& pool : tenant.pools) check_mention(pool, pools, "pool");
  }
  for (const Rollout& rollout : config.rollouts) check_mention(rollout.pool, pools, "pool");
}

void read_audit(const Node& node, const fs::path& folder, Audit& audit) {
  node.allow({"path", "key", "file_size", "keep_files", "keep_days", "on_failure"});
  read_path(node["path"], folder, audit.path);
  node["key"].read(audit.key);
  node["file_size"].read_bytes(audit.file_size, kKiB, 1024 * kGiB);
  node["keep_files"].read(audit.keep_files, 1, kMany);
  node["keep_days"].read(audit.keep_days, 1, 36'500);
  if (node["on_failure"].is_set()) audit.refuses_on_failure = node["on_failure"].choice({"count", "refuse"}) == 1;
}

// HOST:PORT, or a URL as Redis's and Valkey's own clients take it. No complaint repeats a password.
void read_store_address(const Node& node, SharedStore& store) {
  const std::string text = lower(trim(node.text()));
  if (text.find('@') != std::string::npos)
    node.reject("the address holds a user or password", "give them as valkey.username and valkey.password");
  const size_t end = text.find("://");
  if (end == std::string::npos) return read_address(node, store.address.emplace());
  const std::string scheme = text.substr(0, end);
  store.uses_tls = scheme == "rediss" || scheme == "valkeys";
  std::string rest = text.substr(end + 3);
  if (rest.ends_with('/') || rest.ends_with("/0")) rest.erase(rest.rfind('/'));
  if ((!store.uses_tls && scheme != "redis" && scheme != "valkey") || rest.find_first_of("/?") != std::string::npos) {
    node.reject("this is not a URL of Valkey's first database",
                "write valkey://HOST:PORT, or valkeys://HOST:PORT for TLS; valkey.prefix keeps fleets apart");
  }
  const bool has_port = rest.find(':') != std::string::npos && !rest.ends_with(']');
  store.address = node.check(parse_host_port(has_port ? rest : rest + ":6379"));
}

void read_store(const Node& node, const fs::path& folder, SharedStore& store) {
  node.allow({"address", "username", "password", "prefix", "ca_file", "certificate", "key"});
  if (node.is_set()) read_store_address(node.require("address", "add HOST:PORT"), store);
  node["username"].read(store.username);
  node["password"].read(store.password);
  node["prefix"].read(store.prefix);
  read_path(node["ca_file"], folder, store.ca_file);
  read_path(node["certificate"], folder, store.certificate);
  read_path(node["key"], folder, store.key);
  if (store.certificate.empty() != store.key.empty())
    node.reject("it has only one of `certificate` and `key`", "give both");
  if (!store.uses_tls && !(store.ca_file.empty() && store.certificate.empty()))
    node["address"].reject("certificates are given, but this address has no TLS", "write it like valkeys://HOST:PORT");
}

// No complaint repeats a URL, which may hold a password.
void read_database(const Node& node, const fs::path& folder, Config& config) {
  const auto has_budget = [](const Tenant& tenant) { return tenant.quota.budget.has_value(); };
  Database& database = config.database;
  database.is_needed = node.is_set() || std::ranges::any_of(config.tenancy.tenants, has_budget);
  database.location =
      node.is_set() ? node.text() : fs::path(config.state_path).replace_filename(database.location).string();
  const size_t scheme_end = database.location.find("://");
  if (!node.is_set()) return;
  if (scheme_end == std::string::npos && !database.location.empty()) return read_path(node, folder, database.location);
  const std::string scheme = lower(database.location.substr(0, scheme_end));
  if (scheme != "postgresql" && scheme != "postgres")
    node.reject("this is neither a file nor a URL of PostgreSQL",
                "write reckon.db, or postgresql://USER:PASSWORD@HOST/NAME");
  database.location.replace(0, scheme_end, scheme);
}

// Whether a further port takes the traffic port's certificate.
void read_port_tls(const Node& node, const Tls& tls, bool& uses_tls) {
  node.read(uses_tls);
  if (uses_tls && tls.certificate.empty()) node.reject("there is no certificate", "add tls.certificate and tls.key");
}

// What Reckon works beside: Envoy, Kubernetes, other routers and a collector of traces.
void read_neighbours(const Node& root, const fs::path& folder, Config& config) {
  const Node& envoy = root["ext_proc"];
  envoy.allow({"listen", "tls", "body_mode", "fallbacks", "retries", "notice", "upstream_tls"});
  envoy["upstream_tls"].read(config.envoy.encrypts_upstream);
  envoy["notice"].read(config.envoy.notice);
  envoy["retries"].read(config.envoy.retries);
  if (envoy["listen"].is_set()) read_address(envoy["listen"], config.envoy.listen.emplace());
  read_port_tls(envoy["tls"], config.tls, config.envoy.uses_tls);
  if (envoy["body_mode"].is_set()) config.envoy.is_duplex = envoy["body_mode"].choice({"buffered", "full-duplex"}) == 1;
  envoy["fallbacks"].read(config.envoy.fallbacks, 0, 8);
  root["vsr_compatible"].read(config.mimics_vsr);

  const Node& discovery = root["discovery"];
  discovery.allow({"dns_interval", "kubernetes"});
  discovery["dns_interval"].read(config.dns_interval);
  const Node& cluster = discovery["kubernetes"];
  cluster.allow({"server", "token_file", "ca_file"});
  if (cluster["server"].is_set())
    config.kubernetes.server = cluster["server"].check(parse_url(cluster["server"].text())).text();
  if (cluster["token_file"].is_set()) read_path(cluster["token_file"], folder, config.kubernetes.token_file);
  if (cluster["ca_file"].is_set()) read_path(cluster["ca_file"], folder, config.kubernetes.ca_file);

  const Node& shared = root["valkey"];
  read_store(shared, folder, config.shared);
  config.scheduling.hears_others = shared.is_set();
  if (shared.is_set()) config.scheduling.routers = std::max<size_t>(config.scheduling.routers, 2);

  const Node& telemetry = root["telemetry"];
  telemetry.allow({"log", "otlp", "sample"});
  if (telemetry["log"].is_set()) config.telemetry.logs_json = telemetry["log"].choice({"text", "json"}) == 1;
  if (telemetry["otlp"].is_set()) config.telemetry.otlp = telemetry["otlp"].check(parse_url(telemetry["otlp"].text()));
  telemetry["sample"].read(config.telemetry.sample, 0, 1);
}

void read_classifier(const Node& node, const fs::path& folder, Config& config) {
  node.allow({"profile", "models", "encoder", "other_languages", "threads", "deadline", "embedder"});
  Classifier& classifier = config.classifier;
  const std::vector<std::string> profiles{"fast", "modernbert", "multilingual"};
  if (node["profile"].is_set()) classifier.profile = profiles[node["profile"].choice(profiles)];
  read_path(node["models"], folder, classifier.models);
  classifier.encoder = model_source(node["encoder"], folder);
  classifier.use_encoder = lower(classifier.encoder) != "off" && lower(classifier.encoder) != "false";
  node["other_languages"].read(classifier.other_languages);
  node["threads"].read(classifier.threads, 1, 1024);
  node["deadline"].read(config.encoder_deadline);
  if (node["embedder"].is_set()) config.embedder = model_source(node["embedder"], folder);
}

void read_signals(const Node& list, const fs::path& folder, std::vector<Signal>& signals) {
  constexpr size_t kMostSignals = 16;
  for (const Node& node : list.items()) {
    node.allow({"name", "model", "labels", "max_tokens"});
    Signal signal{node.require("name", "add a name for its results").text(),
                  model_source(node.require("model", "add a classifier's hub id or folder"), folder)};
    if (std::ranges::count(signals, signal.name, &Signal::name) > 0)
      node["name"].reject("this name is used twice", "change one");
    if (signals.size() == kMostSignals) node.reject(concat("there are over ", kMostSignals, " signals"), "remove some");
    read_path(node["labels"], folder, signal.labels);
    node["max_tokens"].read(signal.max_tokens, 8, 8192);
    signals.push_back(std::move(signal));
  }
}

void read_retries(const Node& node, Retries& retries) {
  node.allow({"attempts", "budget", "burst", "continue_streams"});
  node["continue_streams"].read(retries.continues_streams);
  node["attempts"].read(retries.attempts, 1, 16);
  node["budget"].read(retries.budget, 0, 16);
  node["burst"].read(retries.burst, 0, kMany);
}

void read_health(const Node& node, Health& health) {
  node.allow({"path", "interval", "timeout", "failures", "ejection", "avoid_sleeping"});
  node["path"].read(health.path);
  if (!health.path.starts_with('/') || std::ranges::any_of(health.path, [](char c) { return c <= ' '; })) {
    node["path"].reject(quote(health.path) + " is not a path", "write it like /health");
  }
  node["interval"].read(health.interval);
  node["timeout"].read(health.timeout);
  node["failures"].read(health.failures, 1, kMany);
  node["ejection"].read(health.ejection);
  node["avoid_sleeping"].read(health.avoids_sleeping);
}

void read_limits(const Node& node, Limits& limits) {
  node.allow({"body", "decompressed_body", "headers", "nesting", "json_values", "connections", "buffered_total",
              "reply_buffer"});
  node["body"].read_bytes(limits.body, 1, 2 * kGiB);
  limits.decompressed_body = limits.body;
  node["decompressed_body"].read_bytes(limits.decompressed_body, 1, 2 * kGiB);
  node["headers"].read_bytes(limits.headers, 256, 64 * kKiB);
  node["nesting"].read(limits.nesting, 1, 10'000);
  node["json_values"].read(limits.json_values, 1, kMany);
  node["connections"].read(limits.connections, 1, kMany);
  node["buffered_total"].read_bytes(limits.buffered_total, kKiB, 1024 * kGiB);
  node["reply_buffer"].read_bytes(limits.reply_buffer, kKiB, 2 * kGiB);
}

void read_timeouts(const Node& node, Timeouts& timeouts) {
  const std::pair<std::string, Duration*> fields[] = {{"client_idle", &timeouts.client_idle},
                                                      {"client_headers", &timeouts.client_headers},
                                                      {"client_body", &timeouts.client_body},
                                                      {"client_write", &timeouts.client_write},
                                                      {"connect", &timeouts.connect},
                                                      {"reply", &timeouts.reply},
                                                      {"stream_idle", &timeouts.stream_idle},
                                                      {"replica_idle", &timeouts.replica_idle},
                                                      {"drain", &timeouts.drain}};
  std::vector<std::string> keys;
  for (const auto& field : fields) keys.push_back(field.first);
  node.allow(keys);
  for (const auto& [key, value] : fields) node[key].read(*value);
}

void read_tls(const Node& node, const fs::path& folder, Tls& tls) {
  node.allow({"certificate", "key", "replica_ca"});
  read_path(node["certificate"], folder, tls.certificate);
  read_path(node["key"], folder, tls.key);
  read_path(node["replica_ca"], folder, tls.replica_ca);
  if (tls.certificate.empty() != tls.key.empty())
    node.reject("it has only one of `certificate` and `key`", "give both");
}

}  // namespace

Config parse(const std::string& text, const std::string& path) {
  const Node root = Node::parse(text, path);
  size_t version = kFormatVersion;
  root["version"].read(version, 1, kMany);
  if (version > kFormatVersion) {
    root["version"].reject(concat("this Reckon reads configurations up to version ", kFormatVersion), "upgrade Reckon");
  }
  root.allow({"version",   "listen",     "admin",          "threads",   "tls",           "models",    "families",
              "reasoning", "classifier", "signals",        "guards",    "scheduling",    "retries",   "health",
              "limits",    "timeouts",   "ask_for_usage",  "secret",    "tenants",       "audit",     "servers",
              "rules",     "categories", "shadow",         "identity",  "require_salts", "prompts",   "rollouts",
              "state",     "ext_proc",   "vsr_compatible", "discovery", "valkey",        "telemetry", "database",
              "cache",     "tools"});

  const fs::path folder = fs::path(path).parent_path();
  Config config;
  read_address(root["listen"], config.listen);
  config.version = sha256(text).substr(0, 12);
  root["admin"].allow({"listen", "tokens", "tls"});
  config.admin = read_admin_tokens(root["admin"]["tokens"]);
  config.tenancy = read_tenancy(root, folder);
  read_address(root["admin"]["listen"], config.admin_listen);
  root["threads"].read(config.threads, 1, 1024);
  read_tls(root["tls"], folder, config.tls);
  read_port_tls(root["admin"]["tls"], config.tls, config.admin_uses_tls);
  config.families.add_first(root["families"]);
  config.servers.add_first(root["servers"]);
  config.models = read_models(root["models"], config.families, config.servers);
  config.prompts = read_prompts(root["prompts"]);
  config.rollouts = read_rollouts(root["rollouts"], config.prompts);
  config.reasoning = read_reasoning(root["reasoning"]);
  config.rules = read_rules(root["rules"]);
  check_names(config);
  config.classifier.categories = read_categories(root["categories"]);
  root["shadow"].read(config.shadow);
  read_classifier(root["classifier"], folder, config);
  read_signals(root["signals"], folder, config.signals);
  config.guards = read_guards(root["guards"]);
  const bool rule_enforces =
      std::ranges::any_of(config.rules, [&](const Rule& rule) { return rule.adjust(config.guards).enforces(); });
  if ((config.guards.enforces() || rule_enforces) && !config.classifier.use_encoder) {
    root[config.guards.enforces() ? "guards" : "rules"].reject("mask and block need the encoder, which is off",
                                                               "remove classifier.encoder, or use the action flag");
  }
  config.cache = read_cache(root["cache"]);
  if (root["cache"]["verifier"].is_set()) config.cache.verifier = model_source(root["cache"]["verifier"], folder);
  config.tools = read_tools(root["tools"]);
  config.scheduling = read_scheduling(root["scheduling"]);
  read_retries(root["retries"], config.retries);
  read_health(root["health"], config.health);
  read_limits(root["limits"], config.limits);
  read_timeouts(root["timeouts"], config.timeouts);
  if (root["ask_for_usage"].is_set()) config.ask_for_usage = root["ask_for_usage"].flag();
  config.scheduling.is_shared = config.tenancy.tenants.size() > 1;
  read_audit(root["audit"], folder, config.audit);
  read_path(root["state"], folder, config.state_path);
  config.names_state_path = root["state"].is_set();
  read_database(root["database"], folder, config);
  read_neighbours(root, folder, config);
  return config;
}

Config load(const std::string& path) { return parse(read_text_file(path, kMaxFileBytes), path); }

}  // namespace reckon::config
