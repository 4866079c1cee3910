// The configuration, with its defaults. docs/configuration.md explains each key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/limits.h"
#include "config/reasoning.h"
#include "config/scheduling.h"

namespace reckon::config {

constexpr std::string_view kAutoModel = "auto";

struct KvEvents {
  bool is_on = true;
  uint16_t port = 0;  // 0: each replica is asked for its own.
  uint16_t replay_port = 0;
};

struct Model {
  std::string name;    // Empty: whatever the replicas say that they serve.
  std::string family;  // Empty: detected from the name.
  std::vector<Url> replicas;
  std::string api_key;
  std::string fallback;
  std::string server;  // Empty: detected.
  size_t context = 0;  // In tokens. 0: as the replicas say.
  std::optional<bool> tools;
  std::optional<bool> images;
  bool sets_budget = false;
  KvEvents kv_events;
};

struct Classifier {
  std::string profile = "fast";
  std::string models;   // Empty: the profile's, which come with the program.
  std::string encoder;  // Empty: the one that the models were trained on.
  bool use_encoder = true;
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
};

struct Health {
  std::string path = "/health";
  Duration interval = 2s;
  Duration timeout = 3s;
  size_t failures = 3;
  Duration ejection = 5s;
};

struct Tls {
  std::string certificate;
  std::string key;
  std::string replica_ca;
};

struct Config {
  HostPort listen{"127.0.0.1", 8800};
  HostPort admin_listen{"127.0.0.1", 8801};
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
  std::vector<Signal> signals;
  Guards guards;
  Scheduling scheduling;
  Retries retries;
  Health health;
  Limits limits;
  Timeouts timeouts;
  std::optional<bool> ask_for_usage;  // Unset: yes, except in passthrough.
  std::string audit_path;

  [[nodiscard]] bool reads_subject() const { return reasoning.mode != ReasoningMode::kPassthrough || !rules.empty(); }
  [[nodiscard]] bool classifies() const { return reads_subject() || guards.strongest() != Action::kOff; }
};

// Both throw a Failure that names the line, the key and the remedy. Paths are relative to the file.
Config load(const std::string& path);
Config parse(const std::string& text, const std::string& path);

}  // namespace reckon::config
