// The configuration, with its defaults. docs/configuration.md explains each key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/limits.h"
#include "config/cache.h"
#include "config/models.h"
#include "config/rollouts.h"
#include "config/tenants.h"

namespace reckon::config {

struct Classifier {
  std::string profile = "fast";
  std::string models;   // Empty: the profile's, which come with the program.
  std::string encoder;  // Empty: the one that the models were trained on.
  bool use_encoder = true;
  bool other_languages = true;
  size_t threads = 1;
  std::vector<Category> categories;

  bool operator==(const Classifier&) const = default;
};

struct Signal {
  std::string name;
  std::string model;
  std::string labels;  // A mapping file. Empty: the model's own.
  size_t max_tokens = 512;

  bool operator==(const Signal&) const = default;
};

struct Retries {
  size_t attempts = 3;
  double budget = 0.2;
  size_t burst = 256;
  bool continues_streams = false;
};

struct Health {
  std::string path = "/health";
  Duration interval = 2s;
  Duration timeout = 3s;
  size_t failures = 3;
  Duration ejection = 5s;
  bool avoids_sleeping = true;
};

struct Tls {
  std::string certificate;
  std::string key;
  std::string replica_ca;
};

struct Audit {
  std::string path;  // Empty: there is no log.
  std::string key;
  size_t file_size = 256 * kMiB;
  size_t keep_files = 0;  // 0: no limit.
  size_t keep_days = 0;
  bool refuses_on_failure = false;
};

struct Envoy {
  std::optional<HostPort> listen;
  bool uses_tls = false;
  bool is_duplex = false;  // For a data plane that does not say.
  size_t fallbacks = 0;
  bool retries = true;
  bool encrypts_upstream = false;
  Duration notice = 3s;  // Between failing health checks and closing the port.
};

struct Kubernetes {
  std::string server;  // Empty: the cluster that Reckon runs in.
  std::string token_file = "/var/run/secrets/kubernetes.io/serviceaccount/token";
  std::string ca_file = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt";
  bool operator==(const Kubernetes&) const = default;
};

struct SharedStore {
  std::optional<HostPort> address;
  bool uses_tls = false;
  std::string ca_file;      // Empty: the system's authorities.
  std::string certificate;  // Empty: the server gets none.
  std::string key;
  std::string username;
  std::string password;
  std::string prefix = "reckon";
  bool operator==(const SharedStore&) const = default;
};

struct Database {
  std::string location = "reckon.db";  // A file, or a postgresql:// URL.
  bool is_needed = false;              // Otherwise the file is made only when an operator stores something.
};

struct Telemetry {
  bool logs_json = false;
  std::optional<Url> otlp;
  double sample = 1;
};

struct Config {
  std::string version = "none";  // A hash of the file.
  Tenancy tenancy;
  Admin admin;
  Prompts prompts;
  std::vector<Rollout> rollouts;
  std::string state_path = "reckon-state.json";
  bool names_state_path = false;
  Database database;
  Envoy envoy;
  bool mimics_vsr = false;
  Kubernetes kubernetes;
  Duration dns_interval = 5s;
  SharedStore shared;
  Telemetry telemetry;
  HostPort listen{"127.0.0.1", 8800};
  HostPort admin_listen{"127.0.0.1", 8801};
  bool admin_uses_tls = false;
  size_t threads = 0;  // 0: a thread per core, up to four.
  Tls tls;
  std::vector<Model> models;
  Families families = built_in_families();
  Servers servers = built_in_servers();
  Reasoning reasoning;
  std::vector<Rule> rules;
  bool shadow = false;
  Classifier classifier;
  Duration encoder_deadline = 100ms;
  std::string embedder = "sentence-transformers/all-MiniLM-L6-v2";
  std::vector<Signal> signals;
  Cache cache;
  Tools tools;
  Guards guards;
  Scheduling scheduling;
  Retries retries;
  Health health;
  Limits limits;
  Timeouts timeouts;
  std::optional<bool> ask_for_usage;  // Unset: yes, except in passthrough.
  Audit audit;

  [[nodiscard]] bool reads_subject() const {
    return reasoning.mode != ReasoningMode::kPassthrough || !rules.empty() || !rollouts.empty();
  }
  [[nodiscard]] bool classifies() const { return reads_subject() || guards.strongest() != Action::kOff; }
};

// Both throw a Failure that names the line, the key and the remedy. Paths are relative to the file.
Config load(const std::string& path);
Config parse(const std::string& text, const std::string& path);

}  // namespace reckon::config
