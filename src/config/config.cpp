#include "config/config.h"

#include <filesystem>

#include "base/text.h"
#include "base/text_file.h"
#include "config/yaml.h"

namespace reckon::config {
namespace {

namespace fs = std::filesystem;

constexpr size_t kFormatVersion = 1;
constexpr size_t kMaxFileBytes = 4 * kMiB;
constexpr size_t kMany = 100'000'000;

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

KvEvents read_kv_events(const Node& node) {
  if (node.is_text()) return {node.choice({"auto", "off", "on", "false", "true"}) % 2 == 0};
  node.allow({"port", "replay_port"});
  size_t ports[2] = {};
  node["port"].read(ports[0], 1, UINT16_MAX);
  node["replay_port"].read(ports[1], 1, UINT16_MAX);
  return {true, static_cast<uint16_t>(ports[0]), static_cast<uint16_t>(ports[1])};
}

Model read_model(const Node& node, const Config& config) {
  node.allow({"name", "family", "server", "replicas", "api_key", "fallback", "context", "tools", "images", "budget",
              "kv_events"});
  Model model;
  node["name"].read(model.name);
  if (model.name == kAutoModel)
    node["name"].reject("`auto` asks Reckon to choose", "use the name that the replicas serve");
  if (node["family"].is_set()) model.family = config.families.names()[node["family"].choice(config.families.names())];
  if (node["server"].is_set()) model.server = config.servers.names()[node["server"].choice(config.servers.names())];
  node["context"].read(model.context, 1, kMany);
  if (node["tools"].is_set()) model.tools = node["tools"].flag();
  if (node["images"].is_set()) model.images = node["images"].flag();
  node["budget"].read(model.sets_budget);
  model.kv_events = read_kv_events(node["kv_events"]);
  for (const Node& item : node["replicas"].items()) {
    const Url url = item.check(parse_url(item.text()));
    if (std::ranges::count(model.replicas, url) > 0) item.reject("this replica is listed twice", "remove one");
    model.replicas.push_back(url);
  }
  if (model.replicas.empty()) node.reject("the model has no replicas", "add `replicas: [http://HOST:PORT]`");
  node["api_key"].read(model.api_key);
  node["fallback"].read(model.fallback);
  return model;
}

void read_models(const Node& list, Config& config) {
  std::vector<std::string> names;
  for (const Node& node : list.items()) {
    const std::string& name = config.models.emplace_back(read_model(node, config)).name;
    if (name.empty()) continue;
    if (std::ranges::count(names, name) > 0)
      node["name"].reject("this model is listed twice", "list all of its replicas in one entry");
    names.push_back(name);
  }
  for (const Node& node : list.items()) {
    const Node& fallback = node["fallback"];
    if (!fallback.is_set()) continue;
    std::vector<std::string> others = names;
    if (node["name"].is_set()) std::erase(others, node["name"].text());
    if (std::ranges::count(others, fallback.text()) == 0) {
      fallback.reject(quote(fallback.text()) + " is not another model in this file",
                      others.empty() ? "add it under `models`" : suggest(fallback.text(), others));
    }
  }
}

// A model without a name stands for whatever its replicas list, so then any name may turn out right.
void check_rules(const Config& config) {
  std::vector<std::string> models;
  models.reserve(config.models.size());
  for (const Model& model : config.models) models.push_back(model.name);
  for (const Rule& rule : config.rules) {
    if (!models.empty() && std::ranges::count(models, "") == 0) check_mention(rule.model, models, "model");
    for (const Mention& tenant : rule.when.tenants) check_mention(tenant, {"anonymous"}, "tenant");
    check_mention(rule.prompt, {}, "prompt");
  }
}

void read_classifier(const Node& node, const fs::path& folder, Config& config) {
  node.allow({"profile", "models", "encoder", "threads", "deadline"});
  Classifier& classifier = config.classifier;
  const std::vector<std::string> profiles{"fast", "modernbert", "multilingual"};
  if (node["profile"].is_set()) classifier.profile = profiles[node["profile"].choice(profiles)];
  read_path(node["models"], folder, classifier.models);
  classifier.encoder = model_source(node["encoder"], folder);
  classifier.use_encoder = lower(classifier.encoder) != "off" && lower(classifier.encoder) != "false";

  node["threads"].read(classifier.threads, 1, 1024);
  node["deadline"].read(config.encoder_deadline);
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

// A protection that this version lacks is refused, so that nobody believes that it is on.
void refuse_missing_protections(const Node& root) {
  for (const Node* node : {&root["tenants"], &root["secret"]}) {
    if (!node->items().empty()) {
      node->reject("this version of Reckon cannot authenticate tenants or keep them apart",
                   "remove `tenants` and `secret`, and put an authenticating gateway in front");
    }
  }
}

void read_retries(const Node& node, Retries& retries) {
  node.allow({"attempts", "budget", "burst"});
  node["attempts"].read(retries.attempts, 1, 16);
  node["budget"].read(retries.budget, 0, 16);
  node["burst"].read(retries.burst, 0, kMany);
}

void read_health(const Node& node, Health& health) {
  node.allow({"path", "interval", "timeout", "failures", "ejection"});
  node["path"].read(health.path);
  if (!health.path.starts_with('/') || std::ranges::any_of(health.path, [](char c) { return c <= ' '; })) {
    node["path"].reject(quote(health.path) + " is not a path", "write it like /health");
  }
  node["interval"].read(health.interval);
  node["timeout"].read(health.timeout);
  node["failures"].read(health.failures, 1, kMany);
  node["ejection"].read(health.ejection);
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
  root.allow({"version",       "listen",  "admin",   "threads",    "tls",     "models", "families",   "reasoning",
              "classifier",    "signals", "guards",  "scheduling", "retries", "health", "limits",     "timeouts",
              "ask_for_usage", "secret",  "tenants", "audit",      "servers", "rules",  "categories", "shadow"});
  refuse_missing_protections(root);

  const fs::path folder = fs::path(path).parent_path();
  Config config;
  read_address(root["listen"], config.listen);
  root["admin"].allow({"listen"});
  read_address(root["admin"]["listen"], config.admin_listen);
  root["threads"].read(config.threads, 1, 1024);
  read_tls(root["tls"], folder, config.tls);
  config.families.add_first(root["families"]);
  config.servers.add_first(root["servers"]);
  read_models(root["models"], config);
  config.reasoning = read_reasoning(root["reasoning"]);
  config.rules = read_rules(root["rules"]);
  check_rules(config);
  config.classifier.categories = read_categories(root["categories"]);
  root["shadow"].read(config.shadow);
  read_classifier(root["classifier"], folder, config);
  read_signals(root["signals"], folder, config.signals);
  config.guards = read_guards(root["guards"]);
  if (config.guards.enforces() && !config.classifier.use_encoder) {
    root["guards"].reject("mask and block need the encoder, which is off",
                          "remove classifier.encoder, or use the action flag");
  }
  config.scheduling = read_scheduling(root["scheduling"]);
  read_retries(root["retries"], config.retries);
  read_health(root["health"], config.health);
  read_limits(root["limits"], config.limits);
  read_timeouts(root["timeouts"], config.timeouts);
  if (root["ask_for_usage"].is_set()) config.ask_for_usage = root["ask_for_usage"].flag();
  root["audit"].allow({"path"});
  read_path(root["audit"]["path"], folder, config.audit_path);
  return config;
}

Config load(const std::string& path) { return parse(read_text_file(path, kMaxFileBytes), path); }

}  // namespace reckon::config
